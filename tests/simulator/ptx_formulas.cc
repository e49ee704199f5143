// The instructions that a thread computes alone. Approximate ones are exact here.

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "simulator/half.h"
#include "simulator/ptx.h"

namespace tilery::simulator {
namespace {

using Formulas = std::map<std::string_view, Formula>;
using Wide = __int128;

enum Order : unsigned { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

bool is_float(Type type) { return type.kind == 'f' || type.kind == 'h' || type.kind == 't'; }

template <class T>
T value_of(uint64_t bits) {
  return std::bit_cast<T>(static_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>(bits));
}
uint64_t bits_of(float x) { return std::bit_cast<uint32_t>(x); }
uint64_t bits_of(double x) { return std::bit_cast<uint64_t>(x); }

// The number itself, whatever its sign.
Wide exact(Type type, uint64_t bits) {
  const int64_t value = to_integer(type, bits);
  return type.kind == 's' ? Wide{value} : Wide{static_cast<uint64_t>(value)};
}

uint64_t clamped(Type type, long double x) {
  const long double past = std::ldexp(1.0L, type.kind == 's' ? type.bits - 1 : type.bits);
  return static_cast<Wide>(std::clamp(x, type.kind == 's' ? -past : 0, past - 1));
}

uint64_t convert(const Instruction& instruction, const Sources& sources) {
  const Type to = instruction.types[0], from = instruction.types[1];
  if (!is_float(from) && !is_float(to) && !instruction.saturates)
    return to_integer(to, to_integer(from, sources[0]));
  if (to.kind == 't') return (sources[0] + 0x1000) & 0xffffe000;
  long double x =
      is_float(from) ? to_float(from, sources[0]) : static_cast<long double>(exact(from, sources[0]));
  if (is_float(from) && instruction.words[1].ends_with('i')) x = std::nearbyint(x);
  if (!is_float(to)) return std::isnan(x) ? 0 : clamped(to, x);
  if (instruction.saturates) x = x > 0 ? std::min(x, 1.0L) : 0;
  if (to.bits == 16) return half_of(static_cast<double>(x));
  return to.bits == 32 ? bits_of(static_cast<float>(x)) : bits_of(static_cast<double>(x));
}

template <class T>
unsigned order_of(T a, T b) {
  return a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
}

uint64_t compare(const Instruction& instruction, const Sources& sources) {
  const Type type = instruction.types[0];
  const unsigned order = is_float(type) ? order_of(to_float(type, sources[0]), to_float(type, sources[1]))
                                        : order_of(exact(type, sources[0]), exact(type, sources[1]));
  return (order & instruction.accepted_orders) != 0;
}

unsigned orders_of(std::string_view comparison) {
  if (comparison == "nan") return kUnordered;
  if (comparison == "num") return kLess | kEqual | kGreater;
  static const std::map<std::string_view, unsigned> kOrdered{
      {"eq", kEqual},   {"ne", kLess | kGreater},  {"lt", kLess}, {"le", kLess | kEqual},
      {"gt", kGreater}, {"ge", kGreater | kEqual}, {"lo", kLess}, {"ls", kLess | kEqual},
      {"hi", kGreater}, {"hs", kGreater | kEqual}};
  return kOrdered.at(comparison.substr(0, 2)) | (comparison.size() == 3 ? kUnordered : 0u);
}

uint64_t permute_bytes(const Instruction& /*instruction*/, const Sources& sources) {
  const uint64_t bytes = sources[1] << 32 | (sources[0] & UINT32_MAX);
  uint64_t result = 0;
  for (int i = 0; i < 4; ++i) {
    const uint64_t selector = sources[2] >> (4 * i);
    const uint64_t byte = bytes >> (8 * (selector & 7)) & 0xff;
    result |= (selector & 8 ? 0xff * (byte >> 7) : byte) << (8 * i);
  }
  return result;
}

uint64_t extract_field(const Instruction& instruction, const Sources& sources) {
  const Type type = instruction.types[0];
  const int start = std::min<int>(sources[1] & 0xff, type.bits);
  const int length = std::min<int>(sources[2] & 0xff, type.bits);
  return length == 0 ? 0 : to_integer({type.kind, length}, exact(type, sources[0]) >> start);
}

uint64_t insert_field(const Instruction& /*instruction*/, const Sources& sources) {
  const int start = std::min<int>(sources[2] & 0xff, 63), length = std::min<int>(sources[3] & 0xff, 64);
  const uint64_t mask = static_cast<uint64_t>((Wide{1} << length) - 1) << start;
  return (sources[1] & ~mask) | (sources[0] << start & mask);
}

uint64_t funnel_shift(const Instruction& instruction, const Sources& sources) {
  const uint64_t both = sources[1] << 32 | (sources[0] & UINT32_MAX);
  const uint32_t count = instruction.has("wrap") ? sources[2] & 31 : std::min<uint32_t>(sources[2], 32);
  return instruction.words[1] == "l" ? both << count >> 32 : both >> count;
}

// In the expression, `s` is the sources' bits, and `a` and `b` are the first two as numbers of the type `t`.
#define INTEGER(expression)                                             \
  [](const Instruction& instruction, const Sources& s) -> uint64_t {    \
    const Type t = instruction.types[0];                                \
    [[maybe_unused]] const Wide a = exact(t, s[0]), b = exact(t, s[1]); \
    return (expression);                                                \
  }

const Formulas kOfAnyType{
    {"mov", INTEGER(s[0])},
    {"st", INTEGER(s[0])},  // to a parameter
    {"cvta", INTEGER(s[0])},
    {"ld", INTEGER(to_integer(t, s[0] >> (8 * instruction.offset)))},  // of a parameter
    {"selp", INTEGER(s[2] & 1 ? s[0] : s[1])},
    {"setp", compare},
    {"cvt", convert},
};

const Formulas kOfIntegers{
    {"add", INTEGER(s[0] + s[1])},
    {"sub", INTEGER(s[0] - s[1])},
    {"mul.lo", INTEGER(s[0] * s[1])},
    {"mul.wide", INTEGER(a * b)},
    {"mul.hi", INTEGER(static_cast<unsigned __int128>(a) * b >> t.bits)},
    {"mad.lo", INTEGER(s[0] * s[1] + s[2])},
    {"mad.wide", INTEGER(a * b + s[2])},
    {"div", INTEGER(b == 0 ? -1 : a / b)},
    {"rem", INTEGER(b == 0 ? -1 : a % b)},
    {"neg", INTEGER(-a)},
    {"abs", INTEGER(a < 0 ? -a : a)},
    {"min", INTEGER(std::min(a, b))},
    {"max", INTEGER(std::max(a, b))},
    {"and", INTEGER(s[0] & s[1])},
    {"or", INTEGER(s[0] | s[1])},
    {"xor", INTEGER(s[0] ^ s[1])},
    {"not", INTEGER(~s[0])},
    {"shl", INTEGER(static_cast<uint32_t>(s[1]) >= t.bits ? 0 : s[0] << static_cast<uint32_t>(s[1]))},
    {"shr", INTEGER(a >> std::min<uint32_t>(s[1], t.bits))},
    {"clz", INTEGER(t.bits - std::bit_width(static_cast<uint64_t>(a)))},
    {"popc", INTEGER(std::popcount(static_cast<uint64_t>(a)))},
    {"prmt.b32", permute_bytes},
    {"bfe", extract_field},
    {"bfi", insert_field},
    {"shf", funnel_shift},
};

// In the expression, `a`, `b` and `c` are the sources.
#define FLOAT(expression)                                                                         \
  [](const Instruction&, const Sources& s) {                                                      \
    [[maybe_unused]] const T a = value_of<T>(s[0]), b = value_of<T>(s[1]), c = value_of<T>(s[2]); \
    return bits_of(static_cast<T>(expression));                                                   \
  }

template <class T>
const Formulas kOfFloats{
    {"add", FLOAT(a + b)},
    {"sub", FLOAT(a - b)},
    {"mul", FLOAT(a * b)},
    {"div", FLOAT(a / b)},
    {"fma", FLOAT(std::fma(a, b, c))},
    {"neg", FLOAT(-a)},
    {"abs", FLOAT(std::abs(a))},
    {"min", FLOAT(std::fmin(a, b))},
    {"max", FLOAT(std::fmax(a, b))},
    {"min.NaN", FLOAT(std::isunordered(a, b) ? NAN : std::fmin(a, b))},
    {"max.NaN", FLOAT(std::isunordered(a, b) ? NAN : std::fmax(a, b))},
    {"copysign", FLOAT(std::copysign(b, a))},
    {"rcp", FLOAT(1 / a)},
    {"sqrt", FLOAT(std::sqrt(a))},
    {"rsqrt", FLOAT(1 / std::sqrt(a))},
    {"ex2", FLOAT(std::exp2(a))},
    {"lg2", FLOAT(std::log2(a))},
};

Formula find(const Formulas& formulas, const Instruction& instruction) {
  for (const std::string& name : {instruction.words[0] + "." + instruction.words[1], instruction.words[0]}) {
    if (const auto found = formulas.find(name); found != formulas.end()) return found->second;
  }
  return nullptr;
}

}  // namespace

int64_t to_integer(Type type, uint64_t bits) {
  const int unused = 64 - type.bits;
  return type.kind == 's' ? static_cast<int64_t>(bits << unused) >> unused : bits << unused >> unused;
}

double to_float(Type type, uint64_t bits) {
  if (type.kind == 'h') return value_of<float>(bits << 16);
  if (type.kind == 't') return value_of<float>(bits & 0xffffe000);
  if (type.bits != 16) return type.bits == 32 ? value_of<float>(bits) : value_of<double>(bits);
  return from_half(bits);
}

bool choose_formula(Instruction& instruction) {
  if (instruction.types.empty() || instruction.sources.size() > Sources().size() || instruction.has("cc"))
    return false;
  const auto rounds = [&](const std::string& mode) {
    return instruction.has(mode) || instruction.has(mode + "i");
  };
  instruction.rounding = rounds("rz")   ? FE_TOWARDZERO
                         : rounds("rm") ? FE_DOWNWARD
                         : rounds("rp") ? FE_UPWARD
                                        : FE_TONEAREST;
  instruction.saturates = instruction.has("sat");
  if (instruction.words[0] == "setp") instruction.accepted_orders = orders_of(instruction.words[1]);

  const Type type = instruction.types[0];
  instruction.formula = find(kOfAnyType, instruction);
  if (instruction.formula || instruction.saturates) return instruction.formula != nullptr;
  if (!is_float(type)) instruction.formula = find(kOfIntegers, instruction);
  if (type.kind == 'f' && type.bits >= 32)
    instruction.formula = find(type.bits == 32 ? kOfFloats<float> : kOfFloats<double>, instruction);
  return instruction.formula != nullptr;
}

}  // namespace tilery::simulator
