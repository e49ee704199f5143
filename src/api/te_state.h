// What the handles of tilery/te.hpp refer to.
#pragma once

#include "api/boundary.h"
#include "expr/traverse.h"
#include "graph/builder.h"
#include "loop/builder.h"
#include "loop/schedule/schedule.h"

namespace tilery::api::te {

// Of expressions and of chains of tensors. Walks over them recurse.
inline constexpr int kDeepest = 1000;

using TensorPointer = std::shared_ptr<const TensorState>;

// It becomes a tensor of its own once `compute` gives it spatial axes. Until then a variable stands for it.
struct Reduction {
  expr::Expr stand_in;
  loop::Combiner combiner;
  expr::Expr term;
  std::vector<loop::Axis> axes;
};

struct ExprState {
  expr::Expr value;
  bool is_float_literal = false;  // a float64 that takes the type of what it meets
  expr::Expr extent;              // of a reduction axis
  int depth = 0;
  std::vector<TensorPointer> tensors;  // that it or its reductions read
  std::vector<std::shared_ptr<const Reduction>> reductions;
};

struct TensorState {
  expr::Buffer buffer;
  graph::Value weight;
  std::optional<loop::Block> block;  // with no bindings; none for a placeholder or a weight
  std::vector<TensorPointer> sources;
  int depth = 0;
};

struct KernelState {
  struct Stage {
    TensorPointer tensor;
    std::string name;  // an identifier, which no other stage has
  };

  std::string name;
  std::vector<TensorPointer> inputs;
  std::vector<TensorPointer> weights;
  std::vector<Stage> stages;  // producers first
  std::vector<TensorPointer> outputs;
  loop::Function function;  // its inputs are `inputs` and then `weights`
  std::optional<loop::Trace> schedule;
};

// A dimension, as opposed to an axis or a stand-in.
inline bool is_dimension(const expr::Expr& variable) { return variable.declared_range().min >= 0; }

Expr wrap(expr::Expr value);
Shape wrap(const expr::Shape& shape);
// Throws unless it is an index expression of dimensions alone.
expr::Expr size_of(const Expr& size);
// The value in that type, which must be able to hold it if it is a number.
expr::Expr converted(const ExprState& value, DType dtype);

// Makes each load of a block either provably in range, or checked when it runs.
expr::Expr with_safe_loads(const loop::Block& block);

// Adds the kernel's stages to a function, given a buffer for each input and weight, and a size for each
// dimension.
std::vector<expr::Buffer> emit(const KernelState& kernel, loop::Builder& b,
                               std::span<const expr::Buffer> arguments, const expr::Substitution& dims);

// Adds the kernel to a graph.
graph::Values call(const std::shared_ptr<const KernelState>& kernel, graph::Builder& g, graph::Values inputs);

}  // namespace tilery::api::te
