#include "backend/source/expression_printer.h"

#include <algorithm>
#include <cmath>

#include "expr/printer.h"
#include "expr/scalar.h"
#include "expr/traverse.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::source {
namespace {

using expr::Expr;
using expr::Op;
using fmt::format;

constexpr size_t kLongestInline = 100;
constexpr size_t kLongestHint = 32;

DType unsigned_of(int bytes) {
  return bytes == 1 ? DType::UInt8 : bytes == 2 ? DType::UInt16 : bytes == 4 ? DType::UInt32 : DType::UInt64;
}

// Types with no arithmetic of their own are held as their bits.
DType held_as(DType type) {
  if (type == DType::Index) return DType::Int64;
  return is_storage_only(type) || (is_float(type) && size_in_bytes(type) == 2)
             ? unsigned_of(size_in_bytes(type))
             : type;
}

std::string_view symbol_of(Op op) {
  switch (op) {
    case Op::Add: return "+";
    case Op::Sub: return "-";
    case Op::Mul: return "*";
    case Op::Div: return "/";
    case Op::Rem: return "%";
    case Op::Equal: return "==";
    case Op::Less: return "<";
    case Op::LessEqual: return "<=";
    case Op::And: return "&";
    case Op::Or: return "|";
    case Op::Xor: return "^";
    case Op::ShiftLeft: return "<<";
    case Op::ShiftRight: return ">>";
    default: throw internal_error("{} has no symbol in source code", name_of(op));
  }
}

std::string_view function_of(Op op) {
  switch (op) {
    case Op::MulAdd: return "fma";
    case Op::Abs: return "fabs";
    case Op::Rem: return "fmod";
    case Op::Round: return "rint";
    default: return name_of(op);
  }
}

}  // namespace

// A text that starts with a bracket is all within it.
std::string without_brackets(const std::string& text) {
  return text.starts_with('(') && text.ends_with(')') ? text.substr(1, text.size() - 2) : text;
}

std::string optional_type_of(DType type) {
  if (type == DType::Float64) return "float64";
  return size_in_bytes(type) == 4 ? "" : format("int{}", 8 * size_in_bytes(type));
}

void ExpressionPrinter::line(const std::string& text) { text_ += format("{:{}}{}\n", "", 2 * depth_, text); }

void ExpressionPrinter::open(const std::string& head) {
  line(head + " {");
  ++depth_;
}

void ExpressionPrinter::close(const std::string& tail) {
  --depth_;
  tail.empty() ? line("}") : open("} " + tail);
}

std::string ExpressionPrinter::new_name(std::string_view hint) {
  std::string name;
  for (const char c : lower_case(hint.substr(0, kLongestHint)) + "_") {
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9' && !name.empty());
    if (is_plain || (!name.empty() && name.back() != '_')) name += is_plain ? c : '_';
  }
  // The languages keep these beginnings for themselves.
  const bool is_reserved = name.empty() || name.starts_with("gl_") || name.starts_with("cl_");
  return format("{}{}{}", is_reserved ? "v" : "", name, names_++);
}

std::string_view ExpressionPrinter::type_name(DType type) {
  const DType held = held_as(type);
  if (held == DType::Bool) return "bool";
  if (size_in_bytes(held) != 4) optional_types_.insert(optional_type_of(held));
  constexpr std::array<std::string_view, 8> kIntegers{"i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"};
  if (is_float(held)) return held == DType::Float32 ? "f32" : "f64";
  return kIntegers.at(static_cast<size_t>(held) - static_cast<size_t>(DType::Int8));
}

DType ExpressionPrinter::type_of(const Expr& e) {
  if (e.dtype() != DType::Index) return held_as(e.dtype());
  const auto [least, most] = ranges_.bounds(e);
  return least > INT32_MIN && most <= INT32_MAX ? DType::Int32 : DType::Int64;
}

void ExpressionPrinter::begin(std::span<const Expr> roots) {
  known_.clear();
  uses_.clear();
  for (std::vector<Expr> pending(roots.begin(), roots.end()); !pending.empty();) {
    const Expr e = pending.back();
    pending.pop_back();
    if (++uses_[e] == 1) pending.insert(pending.end(), e.operands().begin(), e.operands().end());
  }
}

std::string ExpressionPrinter::print(const Expr& e, DType as) {
  return converted(value(e), held_as(as)).text;
}

std::string ExpressionPrinter::print_stored(const Expr& e) {
  const Value result = value(e);
  // GLSL keeps the order of the arithmetic only on the way to a variable that says so.
  const bool is_computed = is_float(result.type) && !e.operands().empty() && e.op() != Op::Load;
  return converted(is_computed ? named(result) : result,
                   e.dtype() == DType::Bool ? DType::UInt8 : held_as(e.dtype()))
      .text;
}

// An index that is within a short buffer is short, whatever it was computed in.
std::string ExpressionPrinter::index_into(const expr::Buffer& buffer, const Expr& index) {
  const bool is_short = language_.has_short_indices || type_of(buffer.shape()[0]) == DType::Int32;
  return without_brackets(print(index, is_short ? DType::Int32 : type_of(index)));
}

ExpressionPrinter::Value ExpressionPrinter::value(const Expr& e) {
  if (e.op() == Op::Variable) return variables_.at(e);
  if (e.op() == Op::Constant) return constant(e);
  if (const auto found = known_.find(e); found != known_.end()) return found->second;
  Value result = converted(compute(e), type_of(e));
  if (uses_[e] > 1 || result.text.size() > kLongestInline) result = named(result);
  return known_[e] = result;
}

ExpressionPrinter::Value ExpressionPrinter::named(const Value& value) {
  if (value.text.find_first_of("([") == std::string::npos) return value;
  const std::string name = new_name("t");
  line(format("{} {} {} = {};", is_float(value.type) ? "EXACT" : "const", type_name(value.type), name,
              without_brackets(value.text)));
  return {name, value.type};
}

ExpressionPrinter::Value ExpressionPrinter::converted(const Value& value, DType type) {
  if (value.type == type) return value;
  if (type == DType::Bool) return {format("(!({} == {}(0)))", value.text, type_name(value.type)), type};
  return {format("{}({})", type_name(type),
                 value.type == DType::Bool ? format("{} ? 1 : 0", value.text) : without_brackets(value.text)),
          type};
}

ExpressionPrinter::Value ExpressionPrinter::compute(const Expr& e) {
  TILERY_ASSERT(e.lanes() == 1);
  switch (e.op()) {
    case Op::Load: return load(e);
    case Op::Cast: return conversion(e);
    case Op::Bitcast: return reinterpretation(e);
    case Op::Select:
    case Op::IfThenElse: return branch(e);
    case Op::Checked: {
      const std::string holds = value(e.operand(0)).text;
      if (language_.returns_on_failure) {
        line(format("if (!{}) return {};", holds, e.message()));
        return value(e.operand(1));
      }
      open(format("if (!{})", holds));
      line(format("lower_word({}[0], low_half({}) + {});", kStatusWord, kStatusBase,
                  std::stoi(e.message()) - 1));
      line("has_failed = true;");
      close();
      return value(e.operand(1));
    }
    case Op::Equal:
    case Op::Less:
    case Op::LessEqual: return comparison(e);
    default:
      return e.dtype() == DType::Bool ? on_bools(e) : is_float(e.dtype()) ? on_floats(e) : on_integers(e);
  }
}

ExpressionPrinter::Value ExpressionPrinter::constant(const Expr& e) {
  const DType type = type_of(e);
  if (type == DType::Bool) return {e.as_integer() == 1 ? "true" : "false", type};
  const auto signed_text = [](const std::string& text) {
    return text.starts_with('-') ? "(" + text + ")" : text;
  };
  if (is_float(type) && std::isfinite(*e.as_float())) {
    if (type == DType::Float64) optional_types_.insert("float64");
    std::string digits = type == DType::Float32 ? format("{}", static_cast<float>(*e.as_float()))
                                                : format("{}", *e.as_float());
    if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
    // GLSL reads a subnormal's digits as zero.
    const bool is_subnormal = type == DType::Float32
                                  ? std::fpclassify(static_cast<float>(*e.as_float())) == FP_SUBNORMAL
                                  : std::fpclassify(*e.as_float()) == FP_SUBNORMAL;
    if (!is_subnormal)
      return {signed_text(format("{}{}", digits, type == DType::Float32 ? "f" : language_.float64_suffix)),
              type};
  }
  if (const int64_t number = e.as_integer().value_or(INT64_MIN);
      is_signed_integer(type) && number > INT32_MIN && number <= INT32_MAX)
    return converted({signed_text(std::to_string(number)), DType::Int32}, type);
  uint64_t bits = 0;
  write_scalar(*as_scalar(e), reinterpret_cast<std::byte*>(&bits));
  if (size_in_bytes(type) == 8)
    return from_bits(type, {format("{}({:#x}ul)", type_name(DType::UInt64), bits), DType::UInt64});
  return from_bits(type, {format("{:#x}u", bits), DType::UInt32});
}

ExpressionPrinter::Value ExpressionPrinter::from_bits(DType type, const Value& bits) {
  if (!is_float(type)) return converted(bits, type);
  return {format("{}_of_bits({})", type_name(type), converted(bits, unsigned_of(size_in_bytes(type))).text),
          type};
}

ExpressionPrinter::Value ExpressionPrinter::load(const Expr& e) {
  const DType stored = e.dtype() == DType::Bool ? DType::UInt8 : held_as(e.dtype());
  const std::string element = format("{}[{}]", arrays.at(e.buffer()), index_into(e.buffer(), e.operand(0)));
  // A thread that has failed goes on, since others may wait for it.
  return {expr::has_checks(e) && !language_.returns_on_failure
              ? format("(has_failed ? {}(0) : {})", type_name(stored), element)
              : element,
          stored};
}

ExpressionPrinter::Value ExpressionPrinter::branch(const Expr& e) {
  const DType type = type_of(e);
  const std::string condition = value(e.operand(0)).text;
  if (e.op() == Op::Select || std::ranges::none_of(e.operands().subspan(1), expr::can_fail)) {
    const std::string chosen = print(e.operand(1), type);
    return {format("({} ? {} : {})", condition, chosen, print(e.operand(2), type)), type};
  }
  const std::string name = new_name("t");
  line(format("{} {};", type_name(type), name));
  open(format("if ({})", condition));
  const auto dominating = known_;
  for (const size_t arm : {1, 2}) {
    const Value result = converted(value(e.operand(arm)), type);
    line(format("{} = {};", name, (is_float(type) ? named(result) : result).text));
    close(arm == 1 ? "else" : "");
    known_ = dominating;
  }
  return {name, type};
}

ExpressionPrinter::Value ExpressionPrinter::conversion(const Expr& e) {
  const Value x = value(e.operand(0));
  if (e.operand(0).dtype() == DType::Float16) return {format("f32_of_f16({})", x.text), DType::Float32};
  if (e.dtype() == DType::Float16) return {format("f16_of_f32({})", x.text), DType::UInt16};
  // Through a variable, so that GLSL keeps the arithmetic before it in order.
  return converted(is_float(x.type) ? named(x) : x, type_of(e));
}

ExpressionPrinter::Value ExpressionPrinter::reinterpretation(const Expr& e) {
  Value x = converted(value(e.operand(0)), held_as(e.operand(0).dtype()));
  if (is_float(x.type))
    x = {format("bits_of_{}({})", type_name(x.type), named(x).text), unsigned_of(size_in_bytes(x.type))};
  return from_bits(held_as(e.dtype()), x);
}

// Narrow integers are computed in 32 bits.
DType ExpressionPrinter::common_type(const Expr& e) {
  const DType type = e.operands().back().dtype();
  if (type != DType::Index) return size_in_bytes(type) < 4 ? DType::Int32 : type;
  const auto is_long = [&](const Expr& part) { return type_of(part) == DType::Int64; };
  return is_long(e) || std::ranges::any_of(e.operands(), is_long) ? DType::Int64 : DType::Int32;
}

ExpressionPrinter::Value ExpressionPrinter::comparison(const Expr& e) {
  const DType type = common_type(e);
  const auto operand = [&](size_t i) {
    return is_float(type) ? named(value(e.operand(i))).text : print(e.operand(i), type);
  };
  const std::string first = operand(0);
  return {format("({} {} {})", first, symbol_of(e.op()), operand(1)), DType::Bool};
}

ExpressionPrinter::Value ExpressionPrinter::on_bools(const Expr& e) {
  const std::string first = value(e.operand(0)).text;
  if (e.op() == Op::Not) return {format("(!{})", first), DType::Bool};
  TILERY_ASSERT(e.op() == Op::And || e.op() == Op::Or || e.op() == Op::Xor);
  return {format("({} {} {})", first,
                 e.op() == Op::And  ? "&&"
                 : e.op() == Op::Or ? "||"
                                    : "!=",
                 value(e.operand(1)).text),
          DType::Bool};
}

ExpressionPrinter::Value ExpressionPrinter::on_integers(const Expr& e) {
  const Op op = e.op();
  DType type = common_type(e);
  // Only unsigned arithmetic wraps.
  const bool may_overflow =
      op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Neg || op == Op::ShiftLeft;
  if (may_overflow && e.dtype() != DType::Index) type = unsigned_of(size_in_bytes(type));
  Value x = converted(value(e.operand(0)), type);
  if (op == Op::Neg || op == Op::Not) return {format("({}{})", op == Op::Neg ? "-" : "~", x.text), type};
  Value y = converted(value(e.operand(1)), type);
  if (op != Op::Min && op != Op::Max) return {format("({} {} {})", x.text, symbol_of(op), y.text), type};
  x = named(x);
  y = named(y);
  return {format("({0} {2} {1} ? {0} : {1})", x.text, y.text, op == Op::Min ? "<" : ">"), type};
}

ExpressionPrinter::Value ExpressionPrinter::on_floats(const Expr& e) {
  std::vector<std::string> operands;
  for (const Expr& operand : e.operands()) {
    const bool hides = !language_.hidden_zero.empty() && operand.as_float() == 0 && e.op() != Op::MulAdd;
    operands.push_back(hides ? format("({}{}({}))", std::signbit(*operand.as_float()) ? "-" : "",
                                      type_name(e.dtype()), language_.hidden_zero)
                             : value(operand).text);
  }
  if (e.op() == Op::Neg) return {format("(-{})", operands[0]), e.dtype()};
  if (e.op() >= Op::Add && e.op() <= Op::Div)
    return {format("({} {} {})", operands[0], symbol_of(e.op()), operands[1]), e.dtype()};
  return {format("{}{}({})", function_of(e.op()),
                 e.dtype() == DType::Float32 ? language_.float32_function_suffix : "",
                 comma_list(operands, std::identity())),
          e.dtype()};
}

}  // namespace tilery::source
