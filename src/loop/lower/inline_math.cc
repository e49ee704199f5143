#include "loop/lower/inline_math.h"

#include <cmath>
#include <numbers>

#include "loop/lower/float_bits.h"
#include "loop/walk.h"

// The coefficients are minimax fits, on the interval given beside each, lowest power first.

namespace tilery::loop {
namespace {

using expr::Op;

Expr abs(const Expr& x) { return apply(Op::Abs, {x}); }
Expr with_sign_of(const Expr& x, const Expr& magnitude) {
  return from_bits(signed_bits(magnitude) | (signed_bits(x) & INT32_MIN));
}

Expr horner(const Expr& x, const std::vector<double>& coefficients) {
  Expr sum;
  for (size_t i = coefficients.size(); i-- > 0;) {
    const Expr c = f32(coefficients[i]);
    sum = sum.defined() ? mul_add(sum, x, c) : c;
  }
  return sum;
}

// ln 2 in two parts, the first short enough that its product with an exponent is exact.
constexpr double kLn2High = 0.693359375;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;
// Adding this rounds a small float to an integer, which then stands in the low bits.
constexpr double kRounder = 0x1.8p23;

Expr power_of_two(const Expr& exponent) { return from_bits((exponent + 127) << 23); }

// e^x = fraction × 2^exponent
struct Exponential {
  Expr fraction;
  Expr exponent;
};

Exponential exp_in_parts(const Expr& x) {
  // x = n ln 2 + r, with |r| <= ln 2 / 2.
  const Expr rounded = mul_add(x, f32(std::numbers::log2e), f32(kRounder));
  const Expr n = rounded - f32(kRounder);
  const Expr r = mul_add(n, f32(-kLn2Low), mul_add(n, f32(-kLn2High), x));
  return {horner(r, {1, 1, 0.49999994, 0.166665211, 0.041668389, 0.0083687352, 0.00138145592}),
          signed_bits(rounded) - signed_bits(f32(kRounder))};
}

Expr exp(const Expr& x) {
  // Computing a result that underflows is very slow on some CPUs, and masked softmax is full of them.
  const Expr underflows = less(x, f32(-103.98));
  const auto [fraction, exponent] = exp_in_parts(select(underflows, f32(0), minimum(x, f32(89))));
  // 2^n is applied in halves, so that it may itself lie outside the normal range.
  const Expr half = exponent >> 1;
  return select(underflows, f32(0), fraction * power_of_two(half) * power_of_two(exponent - half));
}

// 1 / (1 + e^x), which need not mind a tiny e^x, nor a huge one that would give a subnormal.
Expr logistic_of_negated(const Expr& x) {
  const auto [fraction, exponent] = exp_in_parts(minimum(maximum(x, f32(-30)), f32(89)));
  return f32(1) / mul_add(fraction, power_of_two(exponent), f32(1));
}

Expr log(const Expr& x) {
  const Expr is_subnormal = less(x, f32(0x1p-126));
  const Expr normal = select(is_subnormal, x * f32(0x1p24), x);
  // normal = 2^e (1 + f), with sqrt(1/2) <= 1 + f < sqrt(2).
  const Expr exponent = (signed_bits(normal) - signed_bits(f32(std::numbers::sqrt2 / 2))) >> 23;
  const Expr f = from_bits(signed_bits(normal) - (exponent << 23)) - f32(1);
  const Expr e = cast(DType::Float32, exponent) - select(is_subnormal, f32(24), f32(0));
  const Expr tail = horner(f, {-0.499999881, 0.333333254, -0.250015825, 0.200019762, -0.166090772,
                               0.141817793, -0.132429764, 0.129046902, -0.0762210861});
  const Expr finite = mul_add(e, f32(kLn2High), f + mul_add(e, f32(kLn2Low), f * f * tail));
  const Expr special = select(equal(x, 0), f32(-INFINITY), select(less(x, 0), f32(NAN), x));
  return select(less(0, x) & less(x, f32(INFINITY)), finite, special);
}

Expr tanh(const Expr& x) {
  const Expr a = abs(x);
  const Expr s = a * a;
  // For a < 0.625.
  const Expr near =
      mul_add(a * s, horner(s, {-0.333332837, 0.133314908, -0.0537434965, 0.0206505861, -0.0057170447}), a);
  const Expr far = f32(1) - f32(2) / (exp(a + a) + f32(1));
  return with_sign_of(x, select(less(a, f32(0.625)), near, far));
}

Expr erf(const Expr& x) {
  const Expr a = minimum(abs(x), f32(4));
  // For a < 1.
  const Expr near = mul_add(
      a,
      horner(a * a, {0.128379121, -0.376123548, 0.112804115, -0.0267177075, 0.00492478954, -0.000566015602}),
      a);
  // log2(1 - erf(a)) on [1, 4], split into an integer and r in [-1/2, 1/2].
  const Expr log_tail =
      horner(a, {-0.00455533341, -1.6095773, -0.947861433, -0.125327647, 0.0204470996, -0.00154233805});
  const Expr rounded = log_tail + f32(kRounder);
  const Expr r = log_tail - (rounded - f32(kRounder));
  const Expr exp2_r = horner(r, {1, 0.693147004, 0.240222424, 0.0555073358, 0.00967151299, 0.00132647273});
  const Expr far = f32(1) - from_bits(signed_bits(exp2_r) + (signed_bits(rounded) << 23));
  return with_sign_of(x, select(less_equal(f32(1), a), far, near));
}

// 1 + erf(x), as in GELU, to within 5e-7. The sum has lost the precision of a small erf anyway.
Expr erf_plus_one(Expr argument) {
  // That leaves room to multiply by the reciprocal of GELU's square root of 2.
  if (argument.op() == Op::Div &&
      argument.operand(1) == broadcast(f32(std::numbers::sqrt2), argument.lanes()))
    argument = argument.operand(0) * f32(1 / std::numbers::sqrt2);
  const Expr x = minimum(maximum(argument, f32(-3.9)), f32(3.9));
  const Expr s = x * x;
  const Expr above = horner(s, {1.12837899, 0.191041261, 0.0517131612, 0.00365095399, 0.000234074731});
  const Expr below =
      horner(s, {1, 0.502637029, 0.11338374, 0.0145613048, 0.00107508409, 2.34726431e-05, -1.13742367e-07});
  // The quotient is a little beyond 1 at the ends, so the limits are exact.
  return minimum(maximum(x * above / below + f32(1), f32(0)), f32(2));
}

// The x in 1 + function(x), if that is what `e` is.
Expr argument_of_sum(const Expr& e, Op function) {
  if (e.op() != Op::Add || e.dtype() != DType::Float32) return {};
  for (const int i : {0, 1}) {
    if (e.operand(i).op() == function && e.operand(1 - i) == broadcast(f32(1), e.lanes()))
      return e.operand(i).operand(0);
  }
  return {};
}

// The cores of activations, however a model spells out the rest.
Expr expand_compound(const Expr& e) {
  if (const Expr x = argument_of_sum(e, Op::Erf); x.defined()) return erf_plus_one(x);
  if (e.op() != Op::Div) return e;
  const Expr x = argument_of_sum(e.operand(1), Op::Exp);
  return x.defined() && e.operand(0) == broadcast(f32(1), e.lanes()) ? logistic_of_negated(x) : e;
}

Expr expand(const Expr& e) {
  if (e.dtype() != DType::Float32) return e;
  switch (e.op()) {
    case Op::Exp: return exp(e.operand(0));
    case Op::Log: return log(e.operand(0));
    case Op::Tanh: return tanh(e.operand(0));
    case Op::Erf: return erf(e.operand(0));
    default: return e;
  }
}

}  // namespace

void inline_math(Body& body) {
  map_exprs(body, [](const Expr& root) { return rewrite(rewrite(root, expand_compound), expand); });
}

}  // namespace tilery::loop
