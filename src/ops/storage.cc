#include "ops/storage.h"

#include <array>
#include <cmath>

#include "ops/elementwise.h"
#include "ops/stages.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

// A sign, an exponent and a mantissa. The codes are without the sign.
struct SmallFloat {
  int mantissa_bits;
  int bias;
  int largest;
  int nan;  // 0 where there is none; that of -0 where it takes its place
  int infinity = 0;

  bool has_negative_zero() const { return nan != 0x80; }
  // The distance between subnormal numbers.
  double spacing() const { return std::ldexp(1.0, 1 - bias - mantissa_bits); }
};

std::optional<SmallFloat> small_float(DType type) {
  switch (type) {
    case DType::Float8E4M3FN: return SmallFloat{3, 7, 0x7E, 0x7F};
    case DType::Float8E4M3FNUZ: return SmallFloat{3, 8, 0x7F, 0x80};
    case DType::Float8E5M2: return SmallFloat{2, 15, 0x7B, 0x7E, 0x7C};
    case DType::Float8E5M2FNUZ: return SmallFloat{2, 16, 0x7F, 0x80};
    case DType::Float4E2M1: return SmallFloat{1, 1, 0x7, 0};
    default: return std::nullopt;
  }
}

struct WideFloat {
  DType type;
  DType bits;
  int mantissa_bits;
  int bias;
};
constexpr WideFloat kSingle{DType::Float32, DType::Int32, 23, 127};
constexpr WideFloat kDouble{DType::Float64, DType::Int64, 52, 1023};

// Float8E8M0 is the exponent of a float32.
constexpr int kExponentNan = 0xFF;
constexpr double kLeastPower = 0x1p-127;
constexpr double kGreatestPower = 0x1p127;

Expr single(double value) { return expr::real(DType::Float32, value); }
int sign_bit(DType type) { return 1 << (bits_in(type) - 1); }

Expr decode_float(const SmallFloat& format, int sign, const Expr& code) {
  Expr magnitude = code & (sign - 1);
  Expr normal = (magnitude << (kSingle.mantissa_bits - format.mantissa_bits)) +
                ((kSingle.bias - format.bias) << kSingle.mantissa_bits);
  Expr value =
      select(less(magnitude, 1 << format.mantissa_bits),
             cast(DType::Float32, magnitude) * single(format.spacing()), bitcast(DType::Float32, normal));
  value = select(format.has_negative_zero() ? less(format.largest, magnitude) : equal(code, format.nan),
                 single(NAN), value);
  if (format.infinity != 0) value = select(equal(magnitude, format.infinity), single(INFINITY), value);
  return select(equal(code & sign, 0), value, -value);
}

Expr decode(const Expr& stored) {
  DType type = stored.dtype();
  Expr byte = bitcast(DType::UInt8, stored);
  Expr code = cast(DType::Int32, byte);
  if (std::optional<SmallFloat> format = small_float(type))
    return decode_float(*format, sign_bit(type), code);
  if (type == DType::Float8E8M0) {
    Expr power =
        select(equal(code, 0), single(kLeastPower), bitcast(DType::Float32, code << kSingle.mantissa_bits));
    return select(equal(code, kExponentNan), single(NAN), power);
  }
  int spare = 8 - bits_in(type);
  return bitcast(arithmetic_type(type), byte << spare) >> spare;
}

Expr encode_float(const SmallFloat& format, int sign, const Expr& source, bool saturates) {
  // Only a float64 could be rounded twice: an integer that float32 rounds is out of range anyway.
  const WideFloat& wide = source.dtype() == DType::Float64 ? kDouble : kSingle;
  Expr x = cast(wide.type, source);
  Expr bits = bitcast(wide.bits, abs(x));
  int dropped = wide.mantissa_bits - format.mantissa_bits;
  Expr rounded = (bits + ((int64_t{1} << (dropped - 1)) - 1) + ((bits >> dropped) & 1)) >> dropped;
  Expr steps = abs(x) * like(x, 1 / format.spacing());
  Expr code =
      select(less(steps, 1 << format.mantissa_bits), cast(wide.bits, expr::apply(expr::Op::Round, {steps})),
             rounded - ((wide.bias - format.bias) << format.mantissa_bits));

  int beyond = format.infinity != 0 ? format.infinity : format.nan;
  code = select(less(format.largest, code), saturates || beyond == 0 ? format.largest : beyond, code);
  code = select(equal(x, x), code, format.nan);
  Expr is_negative = less(bitcast(wide.bits, x), 0);
  if (!format.has_negative_zero()) is_negative = is_negative & ~equal(code, 0);
  return select(is_negative, code | sign, code);
}

Expr encode_power(const Expr& source, Narrowing narrowing) {
  Expr x = abs(cast(DType::Float64, source));
  Expr clamped = minimum(maximum(x, like(x, kLeastPower)), like(x, kGreatestPower));
  constexpr int64_t kUnit = int64_t{1} << kDouble.mantissa_bits;
  int64_t carry = 0;
  if (narrowing.rounding == Narrowing::Rounding::Up) carry = kUnit - 1;
  if (narrowing.rounding == Narrowing::Rounding::Nearest) carry = kUnit / 2;
  Expr code =
      ((bitcast(DType::Int64, clamped) + carry) >> kDouble.mantissa_bits) - (kDouble.bias - kSingle.bias);
  return select(equal(x, narrowing.saturates ? x : clamped), code, kExponentNan);
}

Expr encode(DType type, const Expr& x, Narrowing narrowing) {
  if (std::optional<SmallFloat> format = small_float(type))
    return encode_float(*format, sign_bit(type), x, narrowing.saturates);
  if (type == DType::Float8E8M0) return encode_power(x, narrowing);
  return cast(DType::Int32, x) & ((1 << bits_in(type)) - 1);
}

}  // namespace

int bits_in(DType type) {
  if (type == DType::Int2 || type == DType::UInt2) return 2;
  if (type == DType::Int4 || type == DType::UInt4 || type == DType::Float4E2M1) return 4;
  return 8 * size_in_bytes(type);
}

DType arithmetic_type(DType type) {
  if (type == DType::Int4 || type == DType::Int2) return DType::Int8;
  if (type == DType::UInt4 || type == DType::UInt2) return DType::UInt8;
  return is_storage_only(type) ? DType::Float32 : type;
}

Expr convert_element(DType to, const Expr& x, Narrowing narrowing) {
  if (x.dtype() == to) return x;
  Expr number = is_storage_only(x.dtype()) ? decode(x) : x;
  return is_storage_only(to) ? bitcast(to, cast(DType::UInt8, encode(to, number, narrowing)))
                             : cast(to, number);
}

std::string Narrow::attributes() const {
  constexpr std::array kRoundings{"up", "down", "nearest"};
  return fmt::format("saturates={}, rounding={}", narrowing.saturates,
                     kRoundings[static_cast<size_t>(narrowing.rounding)]);
}

TensorType Narrow::infer(Types inputs, Assertions&) const { return {to, expect_one(inputs).shape}; }

Buffer Narrow::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  return b.compute(name, result.shape,
                   [&](const Indices& at) { return convert_element(to, inputs[0](at), narrowing); });
}

Value narrow(graph::Builder& g, const Value& x, DType to, Narrowing narrowing) {
  return is_storage_only(to) && narrowing != Narrowing{} ? g.add(Narrow{to, narrowing}, {x}) : cast(g, x, to);
}

TensorType Unpack::infer(Types inputs, Assertions& assertions) const {
  const TensorType& packed = expect_one(inputs);
  TILERY_ASSERT(packed.rank() == 1 && bits_in(type.dtype) < 8);
  if (packed.dtype != DType::UInt8)
    throw invalid_model("packed data must be uint8, not {}", name_of(packed.dtype));
  assertions.require(
      equal(packed.shape[0], ceil_div(expr::element_count(type.shape), 8 / bits_in(type.dtype))),
      fmt::format("{} is not the packed form of {}", to_string(packed), to_string(type)));
  return type;
}

Buffer Unpack::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  int bits = bits_in(result.dtype);
  return b.compute(name, result.shape, [&](const Indices& at) {
    Expr position = expr::flatten_index(at, result.shape);
    Expr shift = cast(DType::UInt8, floor_mod(position, 8 / bits) * bits);
    return bitcast(result.dtype, (inputs[0]({floor_div(position, 8 / bits)}) >> shift) & ((1 << bits) - 1));
  });
}

}  // namespace tilery::ops
