#include "expr/printer.h"

#include <array>
#include <unordered_map>

#include "expr/buffer.h"
#include "expr/traverse.h"
#include "support/error.h"

namespace tilery::expr {
namespace {

// In the order of the enumeration.
constexpr auto kNames =
    std::to_array<std::string_view>({"constant",  "variable",    "load",      "cast",      "bitcast",
                                     "+",         "-",           "*",         "/",         "rem",
                                     "//",        "%",           "min",       "max",       "mul_add",
                                     "neg",       "abs",         "==",        "<",         "<=",
                                     "&",         "|",           "^",         "not",       "<<",
                                     ">>",        "select",      "if",        "checked",   "floor",
                                     "ceil",      "round",       "sqrt",      "exp",       "log",
                                     "tanh",      "erf",         "pow",       "sin",       "cos",
                                     "tan",       "asin",        "acos",      "atan",      "sinh",
                                     "cosh",      "asinh",       "acosh",     "atanh",     "broadcast",
                                     "ramp",      "masked_load", "dot_pairs", "sum_lanes", "product_lanes",
                                     "min_lanes", "max_lanes"});
static_assert(kNames.size() == static_cast<size_t>(Op::MaxLanes) + 1);

constexpr int kNotInfix = 9;

int precedence(Op op) {
  switch (op) {
    case Op::Or: return 1;
    case Op::Xor: return 2;
    case Op::And: return 3;
    case Op::Equal:
    case Op::Less:
    case Op::LessEqual: return 4;
    case Op::ShiftLeft:
    case Op::ShiftRight: return 5;
    case Op::Add:
    case Op::Sub: return 6;
    case Op::Mul:
    case Op::Div:
    case Op::FloorDiv:
    case Op::FloorMod: return 7;
    default: return kNotInfix;
  }
}

// Every type has its own spelling, so that expressions that print alike are alike.
std::string constant_text(const Expr& e) {
  const DType type = e.dtype();
  if (type == DType::Index) return fmt::format("{}", *e.as_integer());
  if (type == DType::Bool) return e.as_integer() == 1 ? "true" : "false";
  if (type == DType::Float32) return fmt::format("{}f", static_cast<float>(*e.as_float()));
  if (is_float(type)) return fmt::format("{}({})", name_of(type), *e.as_float());
  if (type == DType::UInt64) return fmt::format("uint64({})", static_cast<uint64_t>(*e.as_integer()));
  return fmt::format("{}({})", name_of(type), *e.as_integer());
}

class Printer {
 public:
  explicit Printer(const Expr& root) {
    for_each_node(root, [&](const Expr& e) {
      for (const Expr& operand : e.operands()) ++uses_[operand];
    });
    for_each_node(root, [&](const Expr& e) { print(e); });
    result_ = texts_.at(root).text + definitions_;
  }

  const std::string& result() const { return result_; }

 private:
  static constexpr size_t kLongestRepeated = 40;

  struct Text {
    std::string text;
    int precedence;
  };

  void print(const Expr& e) {
    Text printed{spell(e), precedence(e.op())};
    if (uses_[e] > 1 && !e.operands().empty() && printed.text.size() > kLongestRepeated) {
      std::string name = fmt::format("${}", named_++);
      definitions_ += fmt::format("{} {} = {}", definitions_.empty() ? " where" : ",", name, printed.text);
      printed = {std::move(name), kNotInfix};
    }
    texts_[e] = std::move(printed);
  }

  std::string operand_text(const Expr& e, int least_precedence) const {
    const Text& printed = texts_.at(e);
    return printed.precedence < least_precedence ? "(" + printed.text + ")" : printed.text;
  }

  std::string spell(const Expr& e) const {
    if (const int own = precedence(e.op()); own != kNotInfix) {
      return fmt::format("{} {} {}", operand_text(e.operand(0), own), name_of(e.op()),
                         operand_text(e.operand(1), own + 1));
    }
    std::string operands;
    for (const Expr& operand : e.operands())
      operands += (operands.empty() ? "" : ", ") + texts_.at(operand).text;
    switch (e.op()) {
      case Op::Constant: return constant_text(e);
      case Op::Variable: return e.name();
      case Op::Load: return fmt::format("{}[{}]", e.buffer().name(), operands);
      case Op::MaskedLoad: return fmt::format("{}.masked[{}]", e.buffer().name(), operands);
      case Op::Cast: return fmt::format("{}({})", name_of(e.dtype()), operands);
      case Op::Bitcast: return fmt::format("bitcast<{}>({})", name_of(e.dtype()), operands);
      case Op::Checked: return fmt::format("checked({}, \"{}\")", operands, e.message());
      case Op::Broadcast:
      case Op::Ramp: return fmt::format("{}<{}>({})", name_of(e.op()), e.lanes(), operands);
      default: return fmt::format("{}({})", name_of(e.op()), operands);
    }
  }

  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, Text> texts_;
  std::string definitions_;
  int named_ = 0;
  std::string result_;
};

}  // namespace

std::string_view name_of(Op op) { return kNames[static_cast<size_t>(op)]; }

std::string to_string(Type type) {
  return type.lanes == 1 ? std::string(name_of(type.element))
                         : fmt::format("{}x{}", name_of(type.element), type.lanes);
}

std::string to_string(const Expr& e) { return Printer(e).result(); }

std::string to_string(std::span<const Expr> list) {
  std::string text;
  for (const Expr& e : list) text += (text.empty() ? "" : ", ") + to_string(e);
  return "[" + text + "]";
}

}  // namespace tilery::expr
