#include "graph/symbolic_evaluation.h"

#include <algorithm>
#include <unordered_map>

#include "expr/simplify.h"
#include "expr/traverse.h"
#include "graph/elements.h"

namespace tilery::graph {
namespace {

using expr::Op;

// An index must not wrap, and the simplifier multiplies polynomials out. So arithmetic on large constants,
// such as the "to the end" of a slice, or on long expressions stays in the model's own type.
constexpr int64_t kLargestLiftedConstant = int64_t{1} << 24;
constexpr int kLongestLiftedExpression = 32;
// Beyond this, a chain of arithmetic is left to a kernel.
constexpr int kLongestElement = 256;

bool holds_sizes(DType type) { return type == DType::Int64 || type == DType::Int32; }

// A model does arithmetic on sizes in int64, on which the simplifier does no algebra. This recognises the
// operands that are sizes in disguise.
std::optional<Expr> lifted(const Expr& e) {
  if (!holds_sizes(e.dtype())) return std::nullopt;
  bool is_size = e.op() == Op::Cast && e.operand(0).dtype() == DType::Index;
  if (!is_size && e.op() != Op::Constant) return std::nullopt;
  Expr index = to_index(e);
  bool has_large_constant = expr::any_node(index, [](const Expr& part) {
    int64_t value = part.as_integer().value_or(0);
    return value < -kLargestLiftedConstant || value > kLargestLiftedConstant;
  });
  if (has_large_constant || length_of(index) > kLongestLiftedExpression) return std::nullopt;
  return index;
}

// The same operation on indices, where there is one.
std::optional<Expr> on_indices(const Expr& e) {
  std::vector<Expr> operands;
  for (const Expr& operand : e.operands()) {
    bool is_condition = e.op() == Op::Select && operands.empty();
    std::optional<Expr> index = is_condition ? operand : lifted(operand);
    if (!index) return std::nullopt;
    operands.push_back(*index);
  }
  switch (e.op()) {
    case Op::Add:
    case Op::Sub:
    case Op::Mul:
    case Op::Neg:
    case Op::Min:
    case Op::Max:
    case Op::Equal:
    case Op::Less:
    case Op::LessEqual:
    case Op::Select: return expr::apply(e.op(), operands);
    case Op::Cast:
      return holds_sizes(e.dtype()) || e.dtype() == DType::Index ? std::optional(operands[0]) : std::nullopt;
    case Op::Div:
    case Op::Rem:
    case Op::FloorMod:
      if (!expr::can_prove(less_equal(0, operands[0]) & less_equal(0, operands[1]))) return std::nullopt;
      return e.op() == Op::Div ? floor_div(operands[0], operands[1]) : floor_mod(operands[0], operands[1]);
    default: return std::nullopt;
  }
}

class Evaluator {
 public:
  Evaluator(const loop::Function& function, const Values& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) inputs_.emplace(function.inputs[i], inputs[i]);
  }

  bool run(const loop::Body& body) {
    return std::ranges::all_of(body, [&](const loop::Stmt& statement) {
      if (const auto* repeated = statement.as<loop::For>()) return run(repeated->body);
      const auto* block = statement.as<loop::Block>();
      return block && run(*block);
    });
  }

  const std::vector<Expr>& elements_of(const Buffer& stage) const { return stages_.at(stage); }
  const std::vector<Assertion>& checks() const { return checks_; }

 private:
  static std::optional<int64_t> count_points(const std::vector<loop::Axis>& axes) {
    Shape extents;
    for (const loop::Axis& axis : axes) extents.push_back(axis.extent);
    return static_element_count(extents);
  }

  void bind(const std::vector<loop::Axis>& axes, int64_t point) {
    for (size_t i = axes.size(); i-- > 0;) {
      int64_t extent = *axes[i].extent.as_integer();
      known_[axes[i].variable] = point % extent;
      point /= extent;
    }
  }

  bool run(const loop::Block& block) {
    std::optional<int64_t> points = count_points(block.spatial);
    std::optional<int64_t> terms = count_points(block.reduced);
    if (!points || !terms) return false;

    std::vector<Expr> elements;
    for (int64_t point = 0; point < *points; ++point) {
      Expr total = block.combiner ? loop::identity_of(*block.combiner, block.output.dtype()) : Expr();
      for (int64_t term = 0; term < *terms; ++term) {
        known_.clear();
        bind(block.spatial, point);
        bind(block.reduced, term);
        std::optional<Expr> value = evaluate(block.value);
        if (!value) return false;
        total = block.combiner ? normalized(loop::combine(*block.combiner, total, *value)) : *value;
      }
      if (length_of(total) > kLongestElement) return false;
      elements.push_back(total);
    }
    stages_[block.output] = std::move(elements);
    return true;
  }

  std::optional<Expr> evaluate(const Expr& e) {
    if (auto found = known_.find(e); found != known_.end()) return found->second;
    std::optional<Expr> value = evaluate_anew(e);
    if (value) known_.emplace(e, *value);
    return value;
  }

  std::optional<Expr> evaluate_anew(const Expr& e) {
    if (e.op() == Op::Constant || e.op() == Op::Variable) return e;
    if (e.op() == Op::IfThenElse) {
      std::optional<Expr> condition = evaluate(e.operand(0));
      if (!condition || !condition->as_integer()) return std::nullopt;
      return evaluate(e.operand(*condition->as_integer() ? 1 : 2));
    }

    std::vector<Expr> operands;
    for (const Expr& operand : e.operands()) {
      std::optional<Expr> value = evaluate(operand);
      if (!value) return std::nullopt;
      operands.push_back(*value);
    }
    if (e.op() == Op::Load) return load(e.buffer(), operands);
    if (e.op() == Op::Checked) {
      if (!host_can_compute(operands[0])) return std::nullopt;
      checks_.push_back({operands[0], e.message()});
      return operands[0] == expr::boolean(false) ? std::nullopt : std::optional(operands[1]);
    }
    return normalized(expr::with_operands(e, std::move(operands)));
  }

  std::optional<Expr> load(const Buffer& buffer, const expr::Indices& at) const {
    std::optional<int64_t> position = expr::simplify(expr::flatten_index(at, buffer.shape())).as_integer();
    // Only a check that the run will make may stand between a position and its use.
    if (!position || *position < 0 || *position >= static_element_count(buffer.shape())) return std::nullopt;
    if (auto input = inputs_.find(buffer); input != inputs_.end())
      return element_of(input->second, *position);
    return elements_of(buffer).at(*position);
  }

  // Keeps every size in the form cast(simplified index).
  Expr normalized(const Expr& e) {
    std::optional<Expr> index = on_indices(e);
    if (!index) return expr::simplify(e);
    if (e.dtype() == DType::Int32) {
      checks_.push_back(
          {less_equal(INT32_MIN, *index) & less_equal(*index, INT32_MAX), "a size does not fit in int32"});
    }
    return expr::cast(e.dtype(), expr::simplify(*index));
  }

  std::unordered_map<Buffer, Value> inputs_;
  std::unordered_map<Buffer, std::vector<Expr>> stages_;
  expr::Substitution known_;  // at the current point
  std::vector<Assertion> checks_;
};

}  // namespace

bool host_can_compute(const Expr& size) {
  return !any_node(size, [](const Expr& e) {
    const bool is_shift = e.op() == expr::Op::ShiftLeft || e.op() == expr::Op::ShiftRight;
    return is_shift || (e.dtype() != DType::Index && e.dtype() != DType::Int64 && e.dtype() != DType::Bool);
  });
}

std::optional<Values> evaluate_symbolically(Builder& builder, const loop::Function& function,
                                            const Values& inputs) {
  Evaluator evaluator(function, inputs);
  bool finished = evaluator.run(function.body);
  // The checks that were reached hold in any run, and one that failed says why evaluation stopped.
  for (const Assertion& check : evaluator.checks()) builder.require(check.condition, check.message);
  if (!finished) return std::nullopt;

  Values results;
  for (const Buffer& output : function.outputs) {
    results.push_back(builder.elements({output.dtype(), output.shape()}, evaluator.elements_of(output)));
  }
  return results;
}

}  // namespace tilery::graph
