#include "expr/scalar.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "expr/printer.h"
#include "support/error.h"

namespace tilery::expr {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

int bits_of(DType type) { return 8 * size_in_bytes(type); }

// A 16-bit IEEE-style format: a sign, an exponent and `mantissa_bits`.
struct ShortFloat {
  int mantissa_bits;

  int exponent_mask() const { return 0x7FFF >> mantissa_bits; }
  int bias() const { return exponent_mask() / 2; }

  double decode(uint16_t bits) const {
    const int exponent = (bits >> mantissa_bits) & exponent_mask();
    const int mantissa = bits & ((1 << mantissa_bits) - 1);
    double magnitude = mantissa == 0 ? kInfinity : kNaN;
    if (exponent != exponent_mask()) {
      const int significand = exponent == 0 ? mantissa : mantissa + (1 << mantissa_bits);
      magnitude = std::ldexp(significand, std::max(exponent, 1) - bias() - mantissa_bits);
    }
    return (bits & 0x8000) != 0 ? -magnitude : magnitude;
  }

  uint16_t encode(double value) const {
    const int sign = std::signbit(value) ? 0x8000 : 0;
    const int infinity = exponent_mask() << mantissa_bits;
    if (std::isnan(value)) return sign | infinity | 1 << (mantissa_bits - 1);
    if (std::abs(value) >= std::ldexp(1.0, bias() + 1)) return sign | infinity;
    const int exponent = value == 0 ? 1 - bias() : std::max(std::ilogb(value), 1 - bias());
    const auto significand =
        static_cast<int>(std::nearbyint(std::ldexp(std::abs(value), mantissa_bits - exponent)));
    // The significand's leading bit, or a carry out of it, adds itself to the exponent.
    return sign | (((exponent + bias() - 1) << mantissa_bits) + significand);
  }
};

ShortFloat short_float(DType type) { return {type == DType::Float16 ? 10 : 7}; }

Scalar truncate_to_integer(DType type, double value) {
  if (std::isnan(value)) return {type};
  const bool is_signed = is_signed_integer(type);
  const int value_bits = bits_of(type) - (is_signed ? 1 : 0);
  const auto largest = static_cast<int64_t>(~uint64_t{0} >> (64 - value_bits));
  const double limit = std::ldexp(1.0, value_bits);
  if (value >= limit) return {type, largest};
  if (value <= (is_signed ? -limit : 0)) return {type, is_signed ? ~largest : 0};
  return {type, is_signed ? static_cast<int64_t>(value) : static_cast<int64_t>(static_cast<uint64_t>(value))};
}

template <class Integer>
Scalar integer_to_real(DType type, Integer value) {
  // Going through double would round twice.
  if (type == DType::Float32) return {type, 0, static_cast<float>(value)};
  return make_real(type, static_cast<double>(value));
}

bool is_less(const Scalar& a, const Scalar& b) {
  if (is_float(a.dtype)) return a.real < b.real;
  if (a.dtype == DType::UInt64) return static_cast<uint64_t>(a.integer) < static_cast<uint64_t>(b.integer);
  return a.integer < b.integer;
}

bool is_equal(const Scalar& a, const Scalar& b) { return a.integer == b.integer && a.real == b.real; }

double evaluate_real(Op op, double a, double b, double c) {
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Rem: return std::fmod(a, b);
    case Op::MulAdd: return a * b + c;
    case Op::Neg: return -a;
    case Op::Abs: return std::abs(a);
    case Op::Floor: return std::floor(a);
    case Op::Ceil: return std::ceil(a);
    case Op::Round: return std::nearbyint(a);
    case Op::Sqrt: return std::sqrt(a);
    case Op::Exp: return std::exp(a);
    case Op::Log: return std::log(a);
    case Op::Tanh: return std::tanh(a);
    case Op::Erf: return std::erf(a);
    case Op::Pow: return std::pow(a, b);
    case Op::Sin: return std::sin(a);
    case Op::Cos: return std::cos(a);
    case Op::Tan: return std::tan(a);
    case Op::Asin: return std::asin(a);
    case Op::Acos: return std::acos(a);
    case Op::Atan: return std::atan(a);
    case Op::Sinh: return std::sinh(a);
    case Op::Cosh: return std::cosh(a);
    case Op::Asinh: return std::asinh(a);
    case Op::Acosh: return std::acosh(a);
    case Op::Atanh: return std::atanh(a);
    default: throw internal_error("cannot evaluate {} on floats", name_of(op));
  }
}

// Holds every value of every integer type, and any sum or quotient of two.
__extension__ using Wide = __int128;

Wide widen(const Scalar& s) {
  return s.dtype == DType::UInt64 ? Wide{static_cast<uint64_t>(s.integer)} : s.integer;
}

Wide evaluate_integer(Op op, int bits, Wide a, Wide b, Wide c) {
  // The low 64 bits of a product do not depend on signedness, and this one cannot overflow.
  auto product = [&] { return Wide{static_cast<int64_t>(a)} * static_cast<int64_t>(b); };
  auto rounds_down = [&] { return a % b != 0 && (a < 0) != (b < 0); };
  const bool shifts_all_out = b < 0 || b >= bits;
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return product();
    case Op::MulAdd: return product() + c;
    case Op::Div: return b == 0 ? 0 : a / b;
    case Op::Rem: return b == 0 ? 0 : a % b;
    case Op::FloorDiv: return b == 0 ? 0 : a / b - (rounds_down() ? 1 : 0);
    case Op::FloorMod: return b == 0 ? 0 : a % b + (rounds_down() ? b : 0);
    case Op::Neg: return -a;
    case Op::Abs: return a < 0 ? -a : a;
    case Op::And: return a & b;
    case Op::Or: return a | b;
    case Op::Xor: return a ^ b;
    case Op::Not: return ~a;
    case Op::ShiftLeft: return shifts_all_out ? 0 : a << b;
    case Op::ShiftRight: return a >> (shifts_all_out ? bits : b);
    default: throw internal_error("cannot evaluate {} on integers", name_of(op));
  }
}

}  // namespace

Scalar make_integer(DType type, int64_t value) {
  TILERY_ASSERT(!is_float(type));
  if (type == DType::Bool) return {type, value & 1};
  const int spare = 64 - bits_of(type);
  const uint64_t raised = static_cast<uint64_t>(value) << spare;
  return {type, is_signed_integer(type) ? static_cast<int64_t>(raised) >> spare
                                        : static_cast<int64_t>(raised >> spare)};
}

Scalar make_real(DType type, double value) {
  TILERY_ASSERT(is_float(type));
  if (type == DType::Float64) return {type, 0, value};
  if (type == DType::Float32) return {type, 0, static_cast<float>(value)};
  return {type, 0, short_float(type).decode(short_float(type).encode(value))};
}

Scalar convert(DType type, const Scalar& value) {
  if (type == DType::Bool) return {type, value.integer != 0 || value.real != 0 ? 1 : 0};
  if (is_float(value.dtype))
    return is_float(type) ? make_real(type, value.real) : truncate_to_integer(type, value.real);
  if (!is_float(type)) return make_integer(type, value.integer);
  if (value.dtype == DType::UInt64) return integer_to_real(type, static_cast<uint64_t>(value.integer));
  return integer_to_real(type, value.integer);
}

Scalar read_scalar(DType type, const std::byte* address) {
  static_assert(std::endian::native == std::endian::little);
  int64_t bits = 0;
  std::memcpy(&bits, address, size_in_bytes(type));
  if (type == DType::Bool) return {type, bits != 0 ? 1 : 0};
  if (!is_float(type)) return make_integer(type, bits);
  if (type == DType::Float64) return {type, 0, std::bit_cast<double>(bits)};
  if (type == DType::Float32) return {type, 0, std::bit_cast<float>(static_cast<uint32_t>(bits))};
  return {type, 0, short_float(type).decode(static_cast<uint16_t>(bits))};
}

void write_scalar(const Scalar& value, std::byte* address) {
  int64_t bits = value.integer;
  if (value.dtype == DType::Float64) {
    bits = std::bit_cast<int64_t>(value.real);
  } else if (value.dtype == DType::Float32) {
    bits = std::bit_cast<uint32_t>(static_cast<float>(value.real));
  } else if (is_float(value.dtype)) {
    bits = short_float(value.dtype).encode(value.real);
  }
  std::memcpy(address, &bits, size_in_bytes(value.dtype));
}

Scalar evaluate(Op op, DType result, std::span<const Scalar> operands) {
  const Scalar& a = operands[0];
  const Scalar& b = operands[operands.size() > 1 ? 1 : 0];
  const Scalar& c = operands.back();
  switch (op) {
    case Op::Cast: return convert(result, a);
    case Op::Bitcast: {
      std::array<std::byte, 8> bytes{};
      write_scalar(a, bytes.data());
      return read_scalar(result, bytes.data());
    }
    case Op::Equal: return {result, is_equal(a, b) ? 1 : 0};
    case Op::Less: return {result, is_less(a, b) ? 1 : 0};
    case Op::LessEqual: return {result, is_less(a, b) || is_equal(a, b) ? 1 : 0};
    case Op::Min: return is_less(a, b) || std::isnan(a.real) ? a : b;
    case Op::Max: return is_less(b, a) || std::isnan(a.real) ? a : b;
    case Op::Select:
    case Op::IfThenElse: return a.integer != 0 ? b : c;
    default: break;
  }
  if (is_float(result)) return make_real(result, evaluate_real(op, a.real, b.real, c.real));
  const Wide exact = evaluate_integer(op, bits_of(result), widen(a), widen(b), widen(c));
  if (result == DType::Index && exact != static_cast<int64_t>(exact))
    throw invalid_model("a size overflows 64 bits");
  return make_integer(result, static_cast<int64_t>(exact));
}

}  // namespace tilery::expr
