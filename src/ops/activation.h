// Activation functions. Parameters follow the operand, in the order that each comment gives.
#pragma once

#include <numbers>

#include "ops/elementwise.h"

namespace tilery::ops {

inline Expr logistic(const Expr& x) { return 1 / (1 + exp(-x)); }

inline Expr unit_clamp(const Expr& x) { return minimum(maximum(x, 0), 1); }

inline Expr exponential_linear(const Expr& x, const Expr& alpha) {
  return select(less(x, 0), alpha * (exp(x) - 1), x);
}

inline Expr softplus(const Expr& x) {
  // log(1 + t), corrected for the rounding of the sum so that a tiny t keeps its precision.
  Expr t = exp(-abs(x));
  Expr sum = 1 + t;
  return maximum(x, 0) + select(equal(sum, 1), t, log(sum) * t / (sum - 1));
}

// clang-format off
inline constexpr Elementwise kRelu{"relu", 1, Domain::Number, [](Operands x) {
  return maximum(x[0], 0);
}};
inline constexpr Elementwise kLeakyRelu{"leaky_relu", 2, Domain::Number, [](Operands x) {  // slope
  return select(less(x[0], 0), x[0] * x[1], x[0]);
}};
inline constexpr Elementwise kThresholdedRelu{"thresholded_relu", 2, Domain::Float, [](Operands x) {  // limit
  return select(less(x[1], x[0]), x[0], like(x[0], 0));
}};
inline constexpr Elementwise kShrink{"shrink", 3, Domain::Float, [](Operands x) {  // limit, bias
  return select(less(x[0], -x[1]), x[0] + x[2], select(less(x[1], x[0]), x[0] - x[2], 0));
}};
inline constexpr Elementwise kElu{"elu", 2, Domain::Float, [](Operands x) {  // alpha
  return exponential_linear(x[0], x[1]);
}};
inline constexpr Elementwise kSelu{"selu", 3, Domain::Float, [](Operands x) {  // alpha, gamma
  return x[2] * exponential_linear(x[0], x[1]);
}};
inline constexpr Elementwise kCelu{"celu", 2, Domain::Float, [](Operands x) {  // alpha
  return maximum(x[0], 0) + minimum(x[1] * (exp(x[0] / x[1]) - 1), 0);
}};
inline constexpr Elementwise kSigmoid{"sigmoid", 1, Domain::Float, [](Operands x) {
  return logistic(x[0]);
}};
inline constexpr Elementwise kHardSigmoid{"hard_sigmoid", 3, Domain::Float, [](Operands x) {  // slope, offset
  return unit_clamp(x[0] * x[1] + x[2]);
}};
inline constexpr Elementwise kSwish{"swish", 2, Domain::Float, [](Operands x) {  // alpha
  return x[0] * logistic(x[0] * x[1]);
}};
inline constexpr Elementwise kHardSwish{"hard_swish", 1, Domain::Float, [](Operands x) {
  return x[0] * unit_clamp(x[0] * like(x[0], 1.0 / 6) + like(x[0], 0.5));
}};
inline constexpr Elementwise kSoftplus{"softplus", 1, Domain::Float, [](Operands x) {
  return softplus(x[0]);
}};
inline constexpr Elementwise kSoftsign{"softsign", 1, Domain::Float, [](Operands x) {
  return x[0] / (1 + abs(x[0]));
}};
inline constexpr Elementwise kMish{"mish", 1, Domain::Float, [](Operands x) {
  return x[0] * tanh(softplus(x[0]));
}};
inline constexpr Elementwise kGelu{"gelu", 1, Domain::Float, [](Operands x) {
  return x[0] * like(x[0], 0.5) * (1 + erf(x[0] * like(x[0], 1 / std::numbers::sqrt2)));
}};
inline constexpr Elementwise kGeluTanh{"gelu_tanh", 1, Domain::Float, [](Operands x) {
  Expr cubic = x[0] + like(x[0], 0.044715) * x[0] * x[0] * x[0];
  Expr scale = like(x[0], std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  return x[0] * like(x[0], 0.5) * (1 + tanh(scale * cubic));
}};
// clang-format on

}  // namespace tilery::ops
