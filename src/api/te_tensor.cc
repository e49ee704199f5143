// Tensors, and the kernels that they make up.
#include <algorithm>

#include "api/te_state.h"
#include "expr/printer.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::api::te {
namespace {

using expr::Op;

expr::Shape shape_of(const Shape& sizes) {
  expr::Shape shape;
  for (const Expr& size : sizes) shape.push_back(size_of(size));
  graph::check_limits(shape);
  return graph::canonical(std::move(shape));
}

// The register tile takes the factor that moves along the columns second.
expr::Expr with_columns_second(const loop::Block& block) {
  const expr::Expr& value = block.value;
  if (block.combiner != loop::Combiner::Sum || value.op() != Op::Mul || block.spatial.empty()) return value;
  const expr::Expr& columns = block.spatial.back().variable;
  const bool is_swapped = contains(value.operand(0), columns) && !contains(value.operand(1), columns);
  return is_swapped ? value.operand(1) * value.operand(0) : value;
}

TensorPointer make_stage(const std::string& name, loop::Block block,
                         const std::vector<TensorPointer>& readable) {
  const expr::Indices own = variables_of(concatenated(block.spatial, block.reduced));
  for (const expr::Expr& variable : variables_in(block.value)) {
    if (!is_dimension(variable) && !has(own, variable))
      throw invalid_input("it uses an axis of another tensor, or a reduction axis outside its reduction");
  }
  graph::check_limits(extents_of(block.reduced));
  block.output = expr::Buffer(name, block.value.dtype(), extents_of(block.spatial));
  block.value = with_columns_second(block);
  block.value = with_safe_loads(block);

  TensorState stage{.buffer = block.output};
  const std::vector<expr::Buffer> read = buffers_read_by(loop::Stmt{block});
  for (const TensorPointer& tensor : readable) {
    if (!has(read, tensor->buffer)) continue;
    stage.sources.push_back(tensor);
    stage.depth = std::max(stage.depth, tensor->depth + 1);
  }
  if (stage.depth > kDeepest) throw invalid_input("a kernel has at most {} stages in a row", kDeepest);
  stage.block = std::move(block);
  return std::make_shared<const TensorState>(std::move(stage));
}

TensorPointer define(const std::string& name, const std::vector<loop::Axis>& axes, const ExprState& element) {
  std::vector<TensorPointer> readable = element.tensors;
  expr::Substitution results;
  for (const auto& reduction : element.reductions) {
    if (!contains(element.value, reduction->stand_in)) continue;
    const bool is_whole = element.value == reduction->stand_in;
    const auto combiner = reduction->axes.empty() ? std::nullopt : std::optional(reduction->combiner);
    TensorPointer stage = make_stage(is_whole ? name : name + "_" + reduction->stand_in.name(),
                                     {{}, axes, reduction->axes, combiner, reduction->term}, readable);
    if (is_whole) return stage;
    results[reduction->stand_in] = stage->buffer(variables_of(axes));
    readable.push_back(stage);
  }
  expr::Expr value = substitute(element.value, results);
  if (element.is_float_literal) value = cast(DType::Float32, value);
  if (value.dtype() == DType::Index) value = cast(DType::Int64, value);
  return make_stage(name, {{}, axes, {}, std::nullopt, value}, readable);
}

// A fused kernel has buffers of these names, and a schedule must find its blocks under the same names there.
std::string hint_for(const std::string& name) {
  return name.starts_with("input") || name.starts_with("constant") ? "t_" + name : name;
}

void gather(const TensorPointer& tensor, KernelState& kernel, std::unordered_set<const TensorState*>& seen) {
  if (!seen.insert(tensor.get()).second) return;
  for (const TensorPointer& source : tensor->sources) gather(source, kernel, seen);
  if (tensor->block) {
    kernel.stages.push_back({tensor, hint_for(tensor->buffer.name())});
  } else if (tensor->weight.defined()) {
    kernel.weights.push_back(tensor);
  } else if (!has(kernel.inputs, tensor)) {
    throw invalid_input("it reads the placeholder '{}', which is not among its inputs",
                        tensor->buffer.name());
  }
}

void define_function(KernelState& kernel) {
  loop::Builder b(kernel.name);
  std::vector<expr::Buffer> arguments;
  for (const TensorPointer& tensor : concatenated(kernel.inputs, kernel.weights))
    arguments.push_back(b.input(tensor->buffer.name(), tensor->buffer.dtype(), tensor->buffer.shape()));
  const std::vector<expr::Buffer> outputs = emit(kernel, b, arguments, {});
  kernel.function = std::move(b).finish(outputs);
  kernel.function.constants = {arguments.begin() + std::ssize(kernel.inputs), arguments.end()};
  const std::vector<std::string> blocks = loop::Schedule(kernel.function).blocks();
  for (size_t i = 0; i < kernel.stages.size(); ++i) kernel.stages[i].name = blocks[i];
}

std::string identifier(const std::string& name) {
  return loop::Builder("").temporary(name, DType::Bool, {}).name();
}

}  // namespace

std::vector<expr::Buffer> emit(const KernelState& kernel, loop::Builder& b,
                               std::span<const expr::Buffer> arguments, const expr::Substitution& dims) {
  std::unordered_map<expr::Buffer, expr::Buffer> buffers;
  const std::vector<TensorPointer> parameters = concatenated(kernel.inputs, kernel.weights);
  for (size_t i = 0; i < parameters.size(); ++i) buffers[parameters[i]->buffer] = arguments[i];
  const auto extents = [&](const std::vector<loop::Axis>& axes) {
    expr::Shape shape;
    for (const loop::Axis& axis : axes) shape.push_back(substitute(axis.extent, dims));
    return graph::canonical(std::move(shape));
  };
  for (const auto& [tensor, name] : kernel.stages) {
    const loop::Block& block = *tensor->block;
    const auto term = [&](const expr::Indices& at, const expr::Indices& over) {
      expr::Substitution values = dims;
      for (size_t i = 0; i < at.size(); ++i) values[block.spatial[i].variable] = at[i];
      for (size_t i = 0; i < over.size(); ++i) values[block.reduced[i].variable] = over[i];
      return rewrite(substitute(block.value, values), [&](const expr::Expr& e) {
        return e.op() == Op::Load ? buffers.at(e.buffer())({e.operands().begin(), e.operands().end()}) : e;
      });
    };
    buffers[block.output] =
        b.reduce(name, extents(block.spatial), block.combiner.value_or(loop::Combiner::Sum),
                 extents(block.reduced), term);
  }
  std::vector<expr::Buffer> outputs;
  for (const TensorPointer& output : kernel.outputs) outputs.push_back(buffers.at(output->buffer));
  return outputs;
}

std::string Tensor::name() const { return state()->buffer.name(); }
std::string Tensor::dtype() const { return std::string(name_of(state()->buffer.dtype())); }
Shape Tensor::shape() const { return wrap(state()->buffer.shape()); }

Tensor placeholder(const Shape& shape, const std::string& dtype, const std::string& name) {
  return guarded([&] {
    return Tensor(
        std::make_shared<const TensorState>(TensorState{{name, parse_dtype(dtype), shape_of(shape)}}));
  });
}

Tensor weight(Constant value, const std::string& name) {
  return guarded([&] {
    const graph::Value stored = to_value(std::move(value));
    return Tensor(
        std::make_shared<const TensorState>(TensorState{{name, stored.dtype(), stored.shape()}, stored}));
  });
}

Tensor compute(const Shape& shape, const std::function<Expr(const Indices&)>& element,
               const std::string& name) {
  try {
    const std::vector<loop::Axis> axes = loop::make_axes('i', shape_of(shape));
    return Tensor(define(name, axes, *element(wrap(variables_of(axes))).state()));
  } catch (const tilery::Error& error) {
    throw to_public(error.within(fmt::format("tensor '{}'", name)));
  }
}

Kernel::Kernel(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const std::string& name)
    : Handle(nullptr) {
  KernelState kernel{identifier(name)};
  try {
    expr::Shape given_sizes;
    for (const Tensor& input : inputs) {
      if (input.state()->block || input.state()->weight.defined())
        throw invalid_input("the input '{}' is no placeholder", input.name());
      if (has(kernel.inputs, input.state()))
        throw invalid_input("the input '{}' is listed twice", input.name());
      kernel.inputs.push_back(input.state());
      given_sizes = concatenated(given_sizes, input.state()->buffer.shape());
    }
    if (outputs.empty()) throw invalid_input("it has no outputs");
    std::unordered_set<const TensorState*> seen;
    for (const Tensor& output : outputs) {
      if (!output.state()->block) throw invalid_input("the output '{}' is not computed", output.name());
      if (has(kernel.outputs, output.state()))
        throw invalid_input("the output '{}' is listed twice", output.name());
      kernel.outputs.push_back(output.state());
      gather(output.state(), kernel, seen);
    }
    define_function(kernel);
    for (const expr::Expr& dimension : kernel.function.dims) {
      if (!has(given_sizes, dimension))
        throw invalid_input("the dimension '{}' must be a whole axis of some input, to get its size from",
                            dimension.name());
    }
  } catch (const tilery::Error& error) {
    throw to_public(error.within(fmt::format("kernel '{}'", name)));
  }
  *this = Kernel(std::make_shared<const KernelState>(std::move(kernel)));
}

}  // namespace tilery::api::te
