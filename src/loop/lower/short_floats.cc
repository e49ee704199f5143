#include "loop/lower/short_floats.h"

#include "loop/lower/float_bits.h"
#include "loop/walk.h"

namespace tilery::loop {
namespace {

using expr::Op;

bool is_short(DType type) { return type == DType::Float16 || type == DType::BFloat16; }

constexpr int64_t kInfinityBits = 0x7F800000;
constexpr int64_t kBiasDifference = int64_t{127 - 15} << 23;

Expr to_float32(const Expr& x) {
  const Expr bits = cast(DType::UInt32, bitcast(DType::UInt16, x));
  if (x.dtype() == DType::BFloat16) return from_bits(bits << 16);
  const Expr magnitude = bits & 0x7FFF;
  const Expr subnormal = unsigned_bits(cast(DType::Float32, bitcast(DType::Int32, magnitude)) * f32(0x1p-24));
  const Expr normal = (magnitude << 13) + kBiasDifference;
  const Expr not_finite = (magnitude << 13) | kInfinityBits;
  return from_bits(
      select(less(magnitude, 0x400), subnormal, select(less(magnitude, 0x7C00), normal, not_finite)) |
      ((bits & 0x8000) << 16));
}

// Drops the low `count` bits, with ties going to even.
Expr round_off(const Expr& bits, int count) {
  return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

Expr from_float32(DType type, const Expr& x) {
  const Expr magnitude = unsigned_bits(x) & 0x7FFFFFFF;
  Expr rounded = round_off(magnitude, 16);
  if (type == DType::Float16) {
    // Adding 1/2 leaves a multiple of 2^-24, the spacing of subnormals, in the low bits.
    const Expr subnormal = unsigned_bits(from_bits(magnitude) + f32(0.5)) - unsigned_bits(f32(0.5));
    const Expr normal = minimum(round_off(magnitude - kBiasDifference, 13), 0x7C00);
    rounded = select(less(magnitude, unsigned_bits(f32(0x1p-14))), subnormal, normal);
  }
  const Expr bits =
      select(less(kInfinityBits, magnitude), 0x7FFF, rounded) | ((unsigned_bits(x) >> 16) & 0x8000);
  return bitcast(type, cast(DType::UInt16, bits));
}

// Rounds to the neighbouring float32 whose last bit is set, so that rounding again gives the nearest value.
Expr round_to_odd(const Expr& x) {
  const Expr nearest = cast(DType::Float32, x);
  const Expr back = cast(DType::Float64, nearest);
  const Expr overshot = less(apply(Op::Abs, {x}), apply(Op::Abs, {back}));
  return from_bits((unsigned_bits(nearest) - cast(DType::UInt32, overshot)) |
                   cast(DType::UInt32, ~equal(back, x)));
}

Expr widen_operation(const Expr& e, bool converts_float16) {
  const auto is_native = [&](DType type) { return converts_float16 && type == DType::Float16; };
  const auto widened = [&](const Expr& x) {
    return is_native(x.dtype()) ? cast(DType::Float32, x) : is_short(x.dtype()) ? to_float32(x) : x;
  };
  const auto rounded = [&](const Expr& x) {
    return is_native(e.dtype()) ? cast(e.dtype(), x) : from_float32(e.dtype(), x);
  };
  switch (e.op()) {
    case Op::Constant:
    case Op::Variable:
    case Op::Load:
    case Op::MaskedLoad:
    case Op::Bitcast:
    case Op::Select:
    case Op::IfThenElse:
    case Op::Checked:
    case Op::Broadcast: return e;
    case Op::Cast: {
      const Expr x = widened(e.operand(0));
      if (!is_short(e.dtype())) return cast(e.dtype(), x);
      return rounded(x.dtype() == DType::Float32 ? x : round_to_odd(cast(DType::Float64, x)));
    }
    default: {
      if (!is_short(e.operand(0).dtype())) return e;
      std::vector<Expr> operands;
      for (const Expr& operand : e.operands()) operands.push_back(widened(operand));
      const Expr result = apply(e.op(), std::move(operands));
      return is_short(e.dtype()) ? rounded(result) : result;
    }
  }
}

}  // namespace

void widen_short_floats(Body& body, bool converts_float16) {
  map_exprs(body, [&](const Expr& root) {
    return rewrite(root, [&](const Expr& e) { return widen_operation(e, converts_float16); });
  });
}

}  // namespace tilery::loop
