#include "expr/expr.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <limits>

#include "expr/node.h"
#include "expr/printer.h"
#include "expr/scalar.h"
#include "support/error.h"

namespace tilery::expr {
namespace {

bool has_condition(Op op) { return op == Op::Select || op == Op::IfThenElse; }
bool is_comparison(Op op) { return op == Op::Equal || op == Op::Less || op == Op::LessEqual; }
bool is_lane_reduction(Op op) { return op >= Op::SumLanes; }

size_t arity(Op op) {
  if (has_condition(op) || op == Op::MulAdd) return 3;
  if (op == Op::Neg || op == Op::Abs || op == Op::Not) return 1;
  return op < Op::Floor || op == Op::Pow || op == Op::DotPairs ? 2 : 1;
}

bool accepts(Op op, DType type) {
  if (op >= Op::Floor && op <= Op::Atanh) return is_float(type);
  if (op >= Op::And && op <= Op::Not) return !is_float(type);
  if (op == Op::FloorDiv || op == Op::FloorMod || op == Op::ShiftLeft || op == Op::ShiftRight) {
    return is_integer(type);
  }
  return true;
}

// Gives index constants the type of their siblings, and scalars the lanes of vectors.
void unify(Op op, std::vector<Expr>& operands) {
  const std::span<Expr> values = std::span(operands).subspan(has_condition(op) ? 1 : 0);
  DType element = DType::Index;
  int lanes = 1;
  for (const Expr& value : values) element = value.dtype() == DType::Index ? element : value.dtype();
  for (const Expr& operand : operands) lanes = std::max(lanes, operand.lanes());
  for (Expr& value : values) {
    if (value.dtype() == DType::Index && value.as_integer()) value = integer(element, *value.as_integer());
    if (value.lanes() == 1) value = broadcast(value, lanes);
    if (value.type() != Type{element, lanes} || !accepts(op, element)) {
      throw internal_error("cannot apply {} to {} and {}", name_of(op), to_string(value.type()),
                           name_of(element));
    }
  }
  TILERY_ASSERT(!has_condition(op) || operands[0].dtype() == DType::Bool);
}

// Identities that are exact and keep index expressions short before the simplifier sees them.
Expr shortcut(Op op, std::span<const Expr> operands) {
  if (has_condition(op)) {
    if (auto condition = operands[0].as_integer()) return operands[*condition ? 1 : 2];
    return operands[1] == operands[2] ? operands[1] : Expr();
  }
  if (operands.size() != 2) return {};
  const Expr& a = operands[0];
  const Expr& b = operands[1];
  if (a.dtype() == DType::Bool && (op == Op::And || op == Op::Or)) {
    const int64_t neutral = op == Op::And ? 1 : 0;
    if (a.as_integer()) return a.as_integer() == neutral ? b : a;
    if (b.as_integer()) return b.as_integer() == neutral ? a : b;
  }
  if (a.dtype() != DType::Index) return {};
  if (b.as_integer() == 0 && (op == Op::Add || op == Op::Sub)) return a;
  if (b.as_integer() == 1 && (op == Op::Mul || op == Op::FloorDiv)) return a;
  if ((a.as_integer() == 0 && op == Op::Add) || (a.as_integer() == 1 && op == Op::Mul)) return b;
  return {};
}

Expr fold_or_intern(NodeContent content) {
  std::vector<Scalar> values;
  for (const Expr& operand : content.operands) {
    const std::optional<Scalar> value = as_scalar(operand);
    if (!value) return intern(std::move(content));
    values.push_back(*value);
  }
  return constant(evaluate(content.op, content.type.element, values));
}

Expr new_variable(std::string name, Type type, Interval range) {
  static std::atomic<uint64_t> serial = 0;
  return intern({Op::Variable, type, {}, VariableInfo{++serial, std::move(name), range}});
}

}  // namespace

Op Expr::op() const { return node_->op; }
Type Expr::type() const { return node_->type; }
std::span<const Expr> Expr::operands() const { return node_->operands; }
const std::string& Expr::name() const { return std::get<VariableInfo>(node_->payload).name; }
Interval Expr::declared_range() const { return std::get<VariableInfo>(node_->payload).range; }
const Buffer& Expr::buffer() const { return std::get<Buffer>(node_->payload); }
const std::string& Expr::message() const { return std::get<std::string>(node_->payload); }
Expr Expr::from_index(int64_t index) { return intern({Op::Constant, {DType::Index}, {}, index}); }

std::optional<int64_t> Expr::as_integer() const {
  if (op() != Op::Constant || is_float(dtype())) return std::nullopt;
  return std::get<int64_t>(node_->payload);
}

std::optional<double> Expr::as_float() const {
  if (op() != Op::Constant || !is_float(dtype())) return std::nullopt;
  return std::bit_cast<double>(std::get<int64_t>(node_->payload));
}

Expr constant(const Scalar& value) {
  const int64_t bits = is_float(value.dtype) ? std::bit_cast<int64_t>(value.real) : value.integer;
  return intern({Op::Constant, {value.dtype}, {}, bits});
}

std::optional<Scalar> as_scalar(const Expr& e) {
  if (e.op() != Op::Constant) return std::nullopt;
  return Scalar{e.dtype(), e.as_integer().value_or(0), e.as_float().value_or(0)};
}

Expr integer(DType type, int64_t value) { return constant(convert(type, {DType::Int64, value})); }
Expr real(DType type, double value) { return constant(make_real(type, value)); }
Expr boolean(bool value) { return integer(DType::Bool, value ? 1 : 0); }

Expr lowest(DType type) {
  if (type == DType::Bool) return boolean(false);
  return constant(convert(type, make_real(DType::Float64, -std::numeric_limits<double>::infinity())));
}

Expr highest(DType type) {
  return constant(convert(type, make_real(DType::Float64, std::numeric_limits<double>::infinity())));
}

Expr variable(std::string name, Type type) { return new_variable(std::move(name), type, {}); }
Expr dimension(std::string name, Interval range) {
  return new_variable(std::move(name), {DType::Index}, range);
}

Expr apply(Op op, std::vector<Expr> operands) {
  const bool needs_more_than_operands =
      op <= Op::Bitcast || op == Op::Checked || (op >= Op::Broadcast && op <= Op::MaskedLoad);
  TILERY_ASSERT(!needs_more_than_operands && operands.size() == arity(op));
  unify(op, operands);
  if (Expr known = shortcut(op, operands); known.defined()) return known;
  Type type = operands.back().type();
  if (is_comparison(op)) type.element = DType::Bool;
  if (is_lane_reduction(op)) {
    if (type.lanes == 1) return operands[0];
    type.lanes = 1;
  }
  return fold_or_intern({op, type, std::move(operands)});
}

Expr with_operands(const Expr& like, std::vector<Expr> operands) {
  if (std::ranges::equal(like.operands(), operands)) return like;
  switch (like.op()) {
    case Op::Load: return like.buffer()(std::move(operands));
    case Op::MaskedLoad: return masked_load(like.buffer(), operands[0], operands[1]);
    case Op::Cast: return cast(like.dtype(), operands[0]);
    case Op::Bitcast: return bitcast(like.dtype(), operands[0]);
    case Op::Checked: return checked(operands[0], operands[1], like.message());
    case Op::Broadcast: return broadcast(operands[0], like.lanes());
    case Op::Ramp: return ramp(operands[0], operands[1], like.lanes());
    default: return apply(like.op(), std::move(operands));
  }
}

Expr cast(DType type, const Expr& value) {
  if (value.dtype() == type) return value;
  return fold_or_intern({Op::Cast, {type, value.lanes()}, {value}});
}

Expr bitcast(DType type, const Expr& value) {
  TILERY_ASSERT(size_in_bytes(type) == size_in_bytes(value.dtype()));
  TILERY_ASSERT(type != DType::Bool && value.dtype() != DType::Bool);
  if (value.dtype() == type) return value;
  return fold_or_intern({Op::Bitcast, {type, value.lanes()}, {value}});
}

Expr checked(const Expr& condition, const Expr& value, std::string message) {
  TILERY_ASSERT(condition.dtype() == DType::Bool);
  if (condition.as_integer() == 1) return value;
  return intern({Op::Checked, value.type(), {condition, value}, std::move(message)});
}

Expr broadcast(const Expr& scalar, int lanes) {
  if (scalar.lanes() == lanes) return scalar;
  TILERY_ASSERT(scalar.lanes() == 1);
  return intern({Op::Broadcast, {scalar.dtype(), lanes}, {scalar}});
}

Expr ramp(const Expr& base, const Expr& stride, int lanes) {
  TILERY_ASSERT(base.type() == stride.type() && base.lanes() == 1 && is_integer(base.dtype()));
  if (lanes == 1) return base;
  return intern({Op::Ramp, {base.dtype(), lanes}, {base, stride}});
}

}  // namespace tilery::expr
