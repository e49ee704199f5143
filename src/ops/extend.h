// Operators that make a tensor longer along its axes.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

struct Concat {
  static constexpr std::string_view name = "concat";
  static constexpr Structure structure = Structure::View;

  int axis;

  std::string attributes() const { return "axis=" + std::to_string(axis); }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Concat permuted(const Axes& order) const { return {inverse_of(order)[axis]}; }
  bool operator==(const Concat&) const = default;
};

// Takes any number of parts, and keeps each node small by joining them in a tree.
Value concat(graph::Builder& g, graph::Values parts, int axis);

// (x), or in Constant mode (x, fill of rank 0). Only in Constant mode may an amount be negative, which crops.
struct Pad {
  static constexpr std::string_view name = "pad";
  static constexpr Structure structure = Structure::View;
  enum class Mode { Constant, Edge, Reflect, Wrap };

  Mode mode;
  Shape before;
  Shape after;

  std::string attributes() const;
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Pad permuted(const Axes& order) const { return {mode, pick(before, order), pick(after, order)}; }
  bool operator==(const Pad&) const = default;
};

// Crops in every mode: the other modes repeat what remains. Only Constant mode reads `fill`.
Value pad(graph::Builder& g, const Value& x, Pad padding, const Value& fill);

}  // namespace tilery::ops
