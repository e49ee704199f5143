// A user's kernel as an operator. Its structure, which decides what it fuses with, is read from its stages.
#include <algorithm>

#include "api/match_sizes.h"
#include "api/te_state.h"
#include "expr/printer.h"
#include "loop/walk.h"
#include "ops/view.h"
#include "support/lists.h"

namespace tilery::api::te {
namespace {

using expr::Op;
using graph::Structure;
using graph::TensorType;
using KernelPointer = std::shared_ptr<const KernelState>;

struct KernelOperator {
  KernelPointer kernel;
  std::string_view name;
  Structure structure;
  expr::Substitution dims;
  std::vector<TensorType> results;

  std::vector<TensorType> infer(graph::Types, graph::Assertions&) const { return results; }
  std::vector<expr::Buffer> compute(loop::Builder& b, graph::Buffers inputs, graph::Types) const {
    return emit(*kernel, b, inputs, dims);
  }
  const loop::Trace* schedule() const { return kernel->schedule ? &*kernel->schedule : nullptr; }
  bool operator==(const KernelOperator&) const = default;
};

// A formula of one element of each input. It works in any layout, so it can be a convolution's epilogue.
struct ElementwiseKernel {
  static constexpr Structure structure = Structure::Map;

  KernelPointer kernel;
  std::string_view name;
  std::vector<expr::Expr> elements;  // what stands for each input in the formula
  expr::Expr formula;

  TensorType infer(graph::Types inputs, graph::Assertions& assertions) const {
    expr::Shape shape;
    for (const TensorType& input : inputs) shape = ops::broadcast_shapes(shape, input.shape, assertions);
    return {formula.dtype(), shape};
  }
  expr::Buffer compute(loop::Builder& b, graph::Buffers inputs, const TensorType& result) const {
    return b.compute(name, result.shape, [&](const expr::Indices& at) {
      expr::Substitution values;
      for (size_t i = 0; i < inputs.size(); ++i)
        values[elements[i]] = inputs[i](ops::broadcast_indices(at, result.shape, inputs[i].shape()));
      return substitute(formula, values);
    });
  }
  ElementwiseKernel permuted(const graph::Axes&) const { return *this; }
  bool operator==(const ElementwiseKernel&) const = default;
};

// The axes of a block that a load runs along, if it reads at the block's own position along whole axes, in
// order.
std::optional<graph::Axes> axes_followed(const expr::Expr& load, const loop::Block& block) {
  graph::Axes axes;
  for (size_t i = 0; i < load.operands().size(); ++i) {
    const expr::Expr& size = load.buffer().shape()[i];
    if (size == 1) {
      if (load.operand(i).op() == Op::Variable || load.operand(i) == 0) continue;
      return std::nullopt;
    }
    const auto axis = static_cast<int>(position_of(variables_of(block.spatial), load.operand(i)));
    if (axis == std::ssize(block.spatial) || block.spatial[axis].extent != size ||
        (!axes.empty() && axis <= axes.back()))
      return std::nullopt;
    axes.push_back(axis);
  }
  return axes;
}

// Finds the formula of a kernel that is elementwise, up to broadcasting.
class FormulaFinder {
 public:
  explicit FormulaFinder(const KernelState& kernel) : shape_(kernel.outputs[0]->buffer.shape()) {
    for (const TensorPointer& parameter : concatenated(kernel.inputs, kernel.weights)) {
      parameters_.push_back(parameter->buffer);
      formulas_[parameter->buffer] = expr::variable("element", {parameter->buffer.dtype()});
    }
    is_elementwise_ = kernel.outputs.size() == 1;
    for (const KernelState::Stage& stage : kernel.stages) add(*stage.tensor->block);
  }

  std::optional<graph::Value> add_node(const KernelPointer& kernel, graph::Builder& g,
                                       const graph::Values& inputs, const expr::Shape& shape) const {
    if (!is_elementwise_ || !spans_the_result()) return std::nullopt;
    ElementwiseKernel op{kernel, kernel->name, {}, formulas_.at(kernel->outputs[0]->buffer)};
    graph::Values aligned;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!axes_.contains(parameters_[i])) continue;
      expr::Shape sizes(shape.size(), 1);
      for (const int axis : axes_.at(parameters_[i])) sizes[axis] = shape[axis];
      aligned.push_back(ops::reshape(g, inputs[i], sizes));
      op.elements.push_back(formulas_.at(parameters_[i]));
    }
    return aligned.empty() ? std::nullopt : std::optional(g.add(op, aligned));
  }

 private:
  void add(const loop::Block& block) {
    is_elementwise_ &= !block.combiner && block.output.shape() == shape_;
    if (!is_elementwise_) return;
    const expr::Expr formula = formulas_[block.output] = rewrite(block.value, [&](const expr::Expr& e) {
      if (e.op() != Op::Load) return e;
      const std::optional<graph::Axes> axes = axes_followed(e, block);
      is_elementwise_ &= axes && axes_.try_emplace(e.buffer(), *axes).first->second == *axes;
      return formulas_.at(e.buffer());
    });
    is_elementwise_ &= std::ranges::none_of(variables_in(formula),
                                            [](const expr::Expr& v) { return v.dtype() == DType::Index; });
  }

  bool spans_the_result() const {
    for (int axis = 0; axis < std::ssize(shape_); ++axis) {
      const auto follows = [&](const expr::Buffer& p) { return axes_.contains(p) && has(axes_.at(p), axis); };
      if (shape_[axis] != 1 && std::ranges::none_of(parameters_, follows)) return false;
    }
    return true;
  }

  expr::Shape shape_;
  std::vector<expr::Buffer> parameters_;
  std::unordered_map<expr::Buffer, expr::Expr> formulas_;
  std::unordered_map<expr::Buffer, graph::Axes> axes_;
  bool is_elementwise_;
};

Structure structure_of(const KernelState& kernel) {
  if (kernel.schedule || kernel.outputs.size() > 1) return Structure::Opaque;
  Structure structure = Structure::View;
  for (const KernelState::Stage& stage : kernel.stages) {
    const loop::Block& block = *stage.tensor->block;
    if (block.combiner == loop::Combiner::Sum && block.value.op() == Op::Mul &&
        kernel.function.inputs.size() > 1)
      return Structure::Contraction;
    if (block.combiner) structure = Structure::Window;
  }
  return structure;
}

// The proofs that loads are in range take that for granted.
void require_divisors(const KernelState& kernel, graph::Builder& g, const expr::Substitution& dims) {
  for (const KernelState::Stage& stage : kernel.stages) {
    const loop::Block& block = *stage.tensor->block;
    expr::Expr is_empty = expr::boolean(false);
    for (const loop::Axis& axis : concatenated(block.spatial, block.reduced))
      is_empty = is_empty | equal(axis.extent, 0);
    for_each_node(block.value, [&](const expr::Expr& e) {
      if (e.dtype() != DType::Index || (e.op() != Op::FloorDiv && e.op() != Op::FloorMod)) return;
      g.require(substitute(is_empty | less(0, e.operand(1)), dims),
                fmt::format("the divisor {} is zero", to_string(e.operand(1))));
    });
  }
}

}  // namespace

graph::Values call(const KernelPointer& kernel, graph::Builder& g, graph::Values inputs) {
  std::vector<Parameter> parameters;
  for (const TensorPointer& input : kernel->inputs)
    parameters.push_back({input->buffer.name(), {input->buffer.dtype(), input->buffer.shape()}});
  KernelOperator op{kernel, kernel->name, structure_of(*kernel), match_sizes(g, parameters, inputs)};
  require_divisors(*kernel, g, op.dims);
  for (const TensorPointer& weight : kernel->weights) inputs.push_back(weight->weight);
  for (const TensorPointer& output : kernel->outputs) {
    expr::Shape shape = output->buffer.shape();
    for (expr::Expr& size : shape) size = substitute(size, op.dims);
    op.results.push_back({output->buffer.dtype(), graph::canonical(std::move(shape))});
  }
  if (op.structure == Structure::View) {
    if (const auto result = FormulaFinder(*kernel).add_node(kernel, g, inputs, op.results[0].shape))
      return {*result};
  }
  return g.add_node(op, std::move(inputs));
}

}  // namespace tilery::api::te
