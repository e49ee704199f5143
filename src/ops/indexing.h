// Operators that make positions, or look elements up by them. A negative index counts from the end, and one
// that is out of range fails the run.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

// An element of a tensor of indices as a position along an axis.
Expr checked_position(const Expr& stored, const Expr& extent);

// (data, indices): the axes of `indices` take the place of `axis`.
struct Gather {
  static constexpr std::string_view name = "gather";
  static constexpr Structure structure = Structure::View;

  int axis;

  std::string attributes() const { return "axis=" + std::to_string(axis); }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const Gather&) const = default;
};

// (data, indices) of one rank: each element of the result has an index of its own along `axis`.
struct GatherElements {
  static constexpr std::string_view name = "gather_elements";
  static constexpr Structure structure = Structure::View;

  int axis;

  std::string attributes() const { return "axis=" + std::to_string(axis); }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const GatherElements&) const = default;
};

// 0, 1, ..., length - 1
struct Iota {
  static constexpr std::string_view name = "iota";
  static constexpr Structure structure = Structure::View;

  DType dtype;
  Expr length;

  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const Iota&) const = default;
};

}  // namespace tilery::ops
