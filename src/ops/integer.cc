#include "ops/integer.h"

#include <cmath>

#include <algorithm>
#include "ops/computation.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

constexpr int kMultiplierBits = 31;
constexpr int kLongestShift = 62;

// x * 2^-shift, where `has_more` is negative if bits that are not zero were already dropped from x.
Expr shift_and_round(const Expr& x, const Expr& shift, const Expr& has_more, Ties ties) {
  const Expr half = (expr::integer(x.dtype(), 1) << shift) >> 1;
  if (ties == Ties::Up) return (x + half) >> shift;
  Expr goes_up_at_half = x >> shift;
  if (has_more.defined()) goes_up_at_half = goes_up_at_half | (has_more >> 31);
  return (x + (half - 1) + (goes_up_at_half & 1)) >> shift;
}

}  // namespace

std::optional<FixedPoint> FixedPoint::nearest(double factor) {
  if (!(std::abs(factor) < 0x1p30)) return std::nullopt;
  if (factor == 0) return FixedPoint{0, kLongestShift};
  int exponent = 0;
  std::frexp(factor, &exponent);
  const int shift = std::min(kMultiplierBits - exponent, kLongestShift);
  const int64_t multiplier = std::llround(std::ldexp(factor, shift));
  return FixedPoint{static_cast<int32_t>(std::clamp<int64_t>(multiplier, -INT32_MAX, INT32_MAX)), shift};
}

std::string Requantize::attributes() const {
  return fmt::format("zero_point={}, range={}..{}, ties={}", zero_point, low, high,
                     ties == Ties::Up ? "up" : "even");
}

TensorType Requantize::infer(Types inputs, Assertions&) const {
  expect_count(inputs, 3, 3);
  return {DType::Int8, inputs[0].shape};
}

Buffer Requantize::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  return b.compute(name, result.shape, [&](const Indices& at) {
    const std::vector<Expr> x = broadcast_elements(inputs, at, result.shape);
    const Expr product = cast(DType::Int64, x[0]) * cast(DType::Int64, x[1]);
    const Expr dropped = x[0] * x[1];
    const Expr steps = has_long_shifts
                           ? shift_and_round(cast(DType::Int32, product >> 32), cast(DType::Int32, x[2]) & 31,
                                             dropped | -dropped, ties)
                           : shift_and_round(product, cast(DType::Int64, x[2]) & 63, {}, ties);
    return cast(DType::Int8, clamp(steps + zero_point, low, high));
  });
}

std::string CenterBias::attributes() const { return fmt::format("axis={}, zero_point={}", axis, zero_point); }

TensorType CenterBias::infer(Types inputs, Assertions&) const {
  expect_count(inputs, 2, 2);
  return {DType::Int32, {inputs[0].shape.at(axis)}};
}

Buffer CenterBias::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  Shape others = inputs[0].shape();
  others.erase(others.begin() + axis);
  const Buffer sums =
      b.reduce("weight_sum", result.shape, loop::Combiner::Sum, others, [&](const Indices& at, Indices over) {
        over.insert(over.begin() + axis, at[0]);
        return cast(DType::Int32, inputs[0](over));
      });
  return b.compute(name, result.shape, [&](const Indices& at) {
    return broadcast_elements(inputs.last(1), at, result.shape)[0] - sums(at) * zero_point;
  });
}

TensorType LookUp::infer(Types inputs, Assertions&) const {
  expect_count(inputs, 2, 2);
  return {inputs[1].dtype, inputs[0].shape};
}

Buffer LookUp::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  return b.compute(name, result.shape, [&](const Indices& at) {
    const Expr position = cast(DType::Index, inputs[0](at)) - INT8_MIN;
    Indices entry;
    for (const Expr& size : inputs[1].shape()) entry.push_back(size == 1 ? Expr(0) : position);
    return inputs[1](entry);
  });
}

}  // namespace tilery::ops
