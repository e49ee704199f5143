// Operators that see one tensor's elements in another arrangement. The functions beside them add a node only
// if it changes something, and merge it with a producer of the same kind.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

struct Reshape {
  static constexpr std::string_view name = "reshape";
  static constexpr Structure structure = Structure::Reshape;

  Shape shape;

  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const Reshape&) const = default;
};

Value reshape(graph::Builder& g, const Value& x, Shape shape);
Value squeeze(graph::Builder& g, const Value& x, const Axes& axes);
Value unsqueeze(graph::Builder& g, const Value& x, const Axes& axes_of_result);
// Puts axes of size 1 in front, as broadcasting does.
Value raise_rank(graph::Builder& g, const Value& x, int rank);

// Axis i of the result is axis `order[i]` of the input.
struct Transpose {
  static constexpr std::string_view name = "transpose";
  static constexpr Structure structure = Structure::View;

  Axes order;

  std::string attributes() const { return graph::to_string(order); }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const Transpose&) const = default;
};

Value transpose(graph::Builder& g, const Value& x, const Axes& order);

// Along each axis, `size` elements from `start`, `step` apart. They must all lie in the input.
struct Slice {
  static constexpr std::string_view name = "slice";
  static constexpr Structure structure = Structure::View;

  struct Run {
    Expr start;
    Expr size;
    int64_t step = 1;
    bool operator==(const Run&) const = default;
  };
  std::vector<Run> runs;

  static Slice whole(const Shape& shape);
  // Python's `start:stop:step` on an axis: negative bounds count from the end, and all are clamped.
  static Run clamped(const Expr& extent, const Expr& start, const Expr& stop, int64_t step);

  std::string attributes() const;
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Slice permuted(const Axes& order) const { return {pick(runs, order)}; }
  bool operator==(const Slice&) const = default;
};

Value slice(graph::Builder& g, const Value& x, Slice part);

// Broadcasts the input against `shape`.
struct Expand {
  static constexpr std::string_view name = "expand";
  static constexpr Structure structure = Structure::View;

  Shape shape;

  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const Expand&) const = default;
};

Value expand(graph::Builder& g, const Value& x, Shape shape);

}  // namespace tilery::ops
