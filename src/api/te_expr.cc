// The scalar part of tensor expressions: the types of operands, and which operations take which.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>

#include "api/te_state.h"
#include "expr/printer.h"
#include "expr/simplify.h"
#include "ops/common.h"
#include "support/lists.h"
#include "support/suggest.h"

namespace tilery::api::te {
namespace {

using expr::Op;

enum class Takes { Any, Numbers, Floats, Integers, Bits };

struct Operation {
  Op op;
  size_t arity;
  Takes takes;
};

const std::map<std::string, Operation>& operations() {
  static const auto table = [] {
    std::map<std::string, Operation> all{{"add", {Op::Add, 2, Takes::Numbers}},
                                         {"sub", {Op::Sub, 2, Takes::Numbers}},
                                         {"mul", {Op::Mul, 2, Takes::Numbers}},
                                         {"div", {Op::Div, 2, Takes::Floats}},
                                         {"floor_div", {Op::FloorDiv, 2, Takes::Integers}},
                                         {"mod", {Op::FloorMod, 2, Takes::Integers}},
                                         {"minimum", {Op::Min, 2, Takes::Numbers}},
                                         {"maximum", {Op::Max, 2, Takes::Numbers}},
                                         {"neg", {Op::Neg, 1, Takes::Numbers}},
                                         {"abs", {Op::Abs, 1, Takes::Numbers}},
                                         {"equal", {Op::Equal, 2, Takes::Any}},
                                         {"less", {Op::Less, 2, Takes::Numbers}},
                                         {"less_equal", {Op::LessEqual, 2, Takes::Numbers}},
                                         {"and", {Op::And, 2, Takes::Bits}},
                                         {"or", {Op::Or, 2, Takes::Bits}},
                                         {"xor", {Op::Xor, 2, Takes::Bits}},
                                         {"not", {Op::Not, 1, Takes::Bits}},
                                         {"shift_left", {Op::ShiftLeft, 2, Takes::Integers}},
                                         {"shift_right", {Op::ShiftRight, 2, Takes::Integers}},
                                         {"where", {Op::IfThenElse, 3, Takes::Any}}};
    for (auto i = static_cast<int>(Op::Floor); i <= static_cast<int>(Op::Atanh); ++i) {
      const auto op = static_cast<Op>(i);
      all[std::string(name_of(op))] = {op, op == Op::Pow ? 2U : 1U, Takes::Floats};
    }
    return all;
  }();
  return table;
}

bool is_integer_literal(const ExprState& e) {
  return e.value.dtype() == DType::Index && e.value.as_integer();
}

bool has_only_dimensions(const expr::Expr& e) {
  return !any_node(e, [](const expr::Expr& part) {
    return part.op() == Op::Load || (part.op() == Op::Variable && !is_dimension(part));
  });
}

// Tensors' elements keep their type. Numbers and positions adapt to it, or else to each other.
DType common_type(std::span<const Expr> operands) {
  std::optional<DType> typed;
  bool has_float = false;
  bool has_position = false;
  for (const Expr& operand : operands) {
    const ExprState& e = *operand.state();
    has_float |= e.is_float_literal;
    has_position |= e.value.dtype() == DType::Index && !is_integer_literal(e);
    if (e.is_float_literal || e.value.dtype() == DType::Index) continue;
    if (typed && typed != e.value.dtype())
      throw invalid_input("the operands are {} and {}; convert one", name_of(*typed),
                          name_of(e.value.dtype()));
    typed = e.value.dtype();
  }
  if (typed && is_float(*typed)) return *typed;
  if (has_float) return typed || has_position ? DType::Float32 : DType::Float64;
  if (!typed) return DType::Index;
  return has_position ? DType::Int64 : *typed;
}

void check_type(const Operation& operation, DType type) {
  const bool is_bool = type == DType::Bool;
  const auto refuse = [&](std::string_view wanted) {
    return invalid_input("it takes {}, not {}; convert the operands", wanted, name_of(type));
  };
  if (operation.takes == Takes::Numbers && is_bool) throw refuse("numbers");
  if (operation.takes == Takes::Floats && !is_float(type)) throw refuse("floats");
  if (operation.takes == Takes::Integers && (is_float(type) || is_bool)) throw refuse("integers");
  if (operation.takes == Takes::Bits && is_float(type)) throw refuse("integers or bools");
}

// The simplifier's algebra on indices assumes that nothing overflows, and that no divisor is zero.
bool is_index_arithmetic(Op op, std::span<const Expr> operands) {
  if (op >= Op::And && op <= Op::ShiftRight) return false;
  const auto is_huge = [](const Expr& e) {
    const int64_t value = e.state()->value.as_integer().value_or(0);
    return value > graph::kMaxElements || value < -graph::kMaxElements;
  };
  if (std::ranges::any_of(operands, is_huge)) return false;
  if (op != Op::FloorDiv && op != Op::FloorMod) return true;
  const expr::Expr& divisor = operands[1].state()->value;
  return has_only_dimensions(divisor) && bounds(divisor).min >= 0;
}

ExprState made_from(std::span<const Expr> operands) {
  ExprState result;
  for (const Expr& operand : operands) {
    const ExprState& e = *operand.state();
    result.depth = std::max(result.depth, e.depth + 1);
    for (const TensorPointer& tensor : e.tensors) add_once(result.tensors, tensor);
    for (const auto& reduction : e.reductions) add_once(result.reductions, reduction);
  }
  if (result.depth > kDeepest)
    throw invalid_input("an expression nests at most {} deep; use a reduction", kDeepest);
  return result;
}

Expr to_handle(ExprState state) { return Expr(std::make_shared<const ExprState>(std::move(state))); }

Expr applied(const Operation& operation, const std::vector<Expr>& operands) {
  if (operands.size() != operation.arity) throw invalid_input("it takes {} operands", operation.arity);
  const bool has_condition = operation.op == Op::IfThenElse;
  const auto values = std::span(operands).subspan(has_condition ? 1 : 0);
  DType type = common_type(values);
  const bool are_literals = type == DType::Float64 && std::ranges::all_of(values, [](const Expr& e) {
                              return e.state()->is_float_literal || is_integer_literal(*e.state());
                            });
  if (type == DType::Index && operation.takes == Takes::Floats) type = DType::Float32;
  if (type == DType::Index && !is_index_arithmetic(operation.op, values)) type = DType::Int64;
  check_type(operation, type);

  std::vector<expr::Expr> arguments;
  if (has_condition) {
    arguments.push_back(operands[0].state()->value);
    if (arguments[0].dtype() != DType::Bool)
      throw invalid_input("the condition is {}, not bool", operands[0].dtype());
  }
  const bool stays_literal = are_literals && !has_condition;
  if (are_literals && !stays_literal) type = DType::Float32;
  // A size may be too large for a 16-bit float, though the result is not: a sum over a count.
  const bool is_widened = is_float(type) && operation.op >= Op::Add && operation.op <= Op::Div &&
                          std::ranges::count(values, "index", &Expr::dtype) > 0;
  for (const Expr& value : values)
    arguments.push_back(converted(*value.state(), is_widened ? ops::working_type(type) : type));
  if (operation.takes == Takes::Integers && operation.op <= Op::FloorMod && arguments[1].as_integer() == 0)
    throw invalid_input("the divisor is zero");

  ExprState result = made_from(operands);
  const bool is_square = operation.op == Op::Pow && arguments[1].as_float() == 2;
  result.value = is_square ? arguments[0] * arguments[0] : expr::apply(operation.op, std::move(arguments));
  if (is_widened) result.value = expr::cast(type, result.value);
  result.is_float_literal = stays_literal && is_float(result.value.dtype());
  return to_handle(std::move(result));
}

DType arithmetic_type(const std::string& name) {
  const DType dtype = parse_dtype(name);
  if (is_storage_only(dtype))
    throw unsupported("a kernel cannot compute with {}; cast it in the graph", name);
  return dtype;
}

expr::Expr to_position(const ExprState& index) {
  const DType type = index.value.dtype();
  if (type == DType::Index) return index.value;
  if (!is_integer(type)) throw invalid_input("an index must be an integer, not {}", name_of(type));
  // Clamped, so that arithmetic on it cannot overflow. What is clamped is out of range anyway.
  const expr::Expr wide = type == DType::UInt64 ? minimum(index.value, graph::kMaxElements) : index.value;
  return expr::cast(DType::Index, minimum(maximum(expr::cast(DType::Int64, wide), -1), graph::kMaxElements));
}

}  // namespace

Expr wrap(expr::Expr value) { return to_handle({std::move(value)}); }

Shape wrap(const expr::Shape& shape) {
  Shape wrapped;
  for (const expr::Expr& size : shape) wrapped.push_back(wrap(size));
  return wrapped;
}

expr::Expr size_of(const Expr& size) {
  const expr::Expr& value = size.state()->value;
  if (value.dtype() != DType::Index || !has_only_dimensions(value))
    throw invalid_input("a size must be made of integers and dimensions, and {} is not", size.text());
  return simplify(value);
}

expr::Expr converted(const ExprState& value, DType dtype) {
  constexpr int64_t kLargestFloat16 = 65504;
  const std::optional<int64_t> number = is_integer_literal(value) ? value.value.as_integer() : std::nullopt;
  if (!number && dtype == DType::Float16 && value.value.dtype() == DType::Index &&
      has_only_dimensions(value.value)) {
    return expr::cast(dtype, checked(less_equal(value.value, kLargestFloat16), value.value,
                                     "a size is too large for float16; compute in float32"));
  }
  expr::Expr result = expr::cast(dtype, value.value);
  const bool is_lost = number && !is_float(dtype) &&
                       (result.as_integer() != number || (*number < 0 && is_unsigned_integer(dtype)));
  const bool is_finite =
      number || (value.is_float_literal && std::isfinite(value.value.as_float().value_or(NAN)));
  const bool overflows = is_finite && std::isinf(result.as_float().value_or(0));
  if (is_lost || overflows || (value.is_float_literal && !is_float(dtype)))
    throw invalid_input("{} cannot hold {}", name_of(dtype),
                        number ? fmt::to_string(*number) : fmt::to_string(*value.value.as_float()));
  return result;
}

Expr Expr::literal(bool value) { return wrap(expr::boolean(value)); }
Expr Expr::literal(int64_t value) { return wrap(expr::Expr(value)); }
Expr Expr::literal(double value) { return to_handle({expr::real(DType::Float64, value), true}); }

std::string Expr::dtype() const {
  return std::string(name_of(state()->is_float_literal ? DType::Float32 : state()->value.dtype()));
}

std::string Expr::text() const { return to_string(state()->value); }
bool Expr::is_integer_constant() const { return is_integer_literal(*state()); }

int64_t Expr::integer() const {
  if (!is_integer_constant()) throw to_public(invalid_input("{} is not a constant integer", text()));
  return *state()->value.as_integer();
}

Expr dim(const std::string& name, int64_t min, int64_t max) {
  if (name.empty()) throw to_public(invalid_input("a dimension needs a name"));
  if (min < 0 || min > std::min(max, graph::kMaxElements))
    throw to_public(invalid_input("the dimension '{}' cannot be {}..{}", name, min, max));
  max = std::min(max, graph::kMaxElements);
  static std::mutex mutex;
  static std::map<std::tuple<std::string, int64_t, int64_t>, expr::Expr> known;
  const std::scoped_lock lock(mutex);
  return wrap(known.try_emplace({name, min, max}, expr::dimension(name, {min, max})).first->second);
}

Expr reduce_axis(const Expr& extent) {
  return guarded([&] {
    const expr::Shape shape{size_of(extent)};
    graph::check_limits(shape);
    return to_handle({.value = expr::variable("k"), .extent = graph::canonical(shape)[0]});
  });
}

Expr apply(const std::string& operation, const std::vector<Expr>& operands) {
  const auto found = operations().find(operation);
  if (found == operations().end()) {
    std::vector<std::string> names;
    for (const auto& known : operations()) names.push_back(known.first);
    throw to_public(invalid_input("there is no operation '{}'{}", operation, suggestion(operation, names)));
  }
  try {
    return applied(found->second, operands);
  } catch (const tilery::Error& error) {
    throw to_public(error.within("cannot apply " + operation));
  }
}

Expr cast(const Expr& value, const std::string& dtype) {
  return guarded([&] {
    ExprState result = made_from({&value, 1});
    result.value = expr::cast(arithmetic_type(dtype), value.state()->value);
    return to_handle(std::move(result));
  });
}

Expr reduce(const std::string& combiner, const Expr& term, const std::vector<Expr>& axes) {
  return guarded([&] {
    const std::vector<std::string> names{"sum", "prod", "min", "max"};
    if (!has(names, combiner))
      throw invalid_input("there is no reduction '{}'{}", combiner, suggestion(combiner, names));
    if (!term.state()->reductions.empty())
      throw invalid_input("a reduction cannot hold another; give the inner one a `compute` of its own");
    const auto kind = static_cast<loop::Combiner>(position_of(names, combiner));
    const DType type = term.dtype() == "index" ? DType::Int64 : parse_dtype(term.dtype());
    if (type == DType::Bool && kind <= loop::Combiner::Product)
      throw invalid_input("cannot take the {} of bools; convert them", combiner);
    const DType working = ops::working_type(type);
    Reduction reduction{expr::variable(combiner, {working}), kind, expr::cast(working, term.state()->value)};
    // Widened factors make an exact product, which the register tile can compute.
    if (const expr::Expr& value = term.state()->value; working != type && value.op() == Op::Mul)
      reduction.term = expr::cast(working, value.operand(0)) * expr::cast(working, value.operand(1));
    for (const Expr& axis : axes) {
      const ExprState& e = *axis.state();
      if (!e.extent.defined()) throw invalid_input("{} is not from reduce_axis", axis.text());
      if (std::ranges::count(reduction.axes, e.value, &loop::Axis::variable) > 0)
        throw invalid_input("an axis is listed twice");
      reduction.axes.push_back({e.value, e.extent});
    }
    ExprState result = made_from({&term, 1});
    result.value = expr::cast(type, reduction.stand_in);
    result.reductions = {std::make_shared<const Reduction>(std::move(reduction))};
    return to_handle(std::move(result));
  });
}

Expr Tensor::at(const Indices& indices) const {
  return guarded([&] {
    const expr::Buffer& buffer = state()->buffer;
    if (indices.size() != buffer.rank())
      throw invalid_input("'{}' has rank {}, but is given {} indices", name(), buffer.rank(), indices.size());
    arithmetic_type(dtype());
    ExprState result = made_from(indices);
    expr::Indices positions;
    for (const Expr& index : indices) positions.push_back(to_position(*index.state()));
    result.value = buffer(std::move(positions));
    add_once(result.tensors, state());
    return to_handle(std::move(result));
  });
}

}  // namespace tilery::api::te
