// What the operator definitions share: names, checks for shape rules, and broadcasting.
#pragma once

#include "graph/builder.h"

namespace tilery::ops {

using expr::Buffer;
using expr::Expr;
using expr::Indices;
using expr::Shape;
using graph::Assertions;
using graph::Axes;
using graph::Buffers;
using graph::Structure;
using graph::TensorType;
using graph::Types;
using graph::Value;

// The element types that an operator takes. Only Any includes those for storage.
enum class Domain { Any, Comparable, Number, Float, Integer, Bits };

// Each throws InvalidModel.
void expect_count(Types inputs, size_t least, size_t most);
const TensorType& expect_one(Types inputs);
DType expect_same_dtype(Types inputs, Domain domain);
void expect_axes(const Axes& axes, int rank);                        // in range, and no axis twice
Value expect_rank(const Value& x, int rank, std::string_view name);  // returns `x`

// NumPy's rule. A symbolic size may turn out to be 1.
Shape broadcast_shapes(const Shape& a, const Shape& b, Assertions& assertions);
// Where position `at` of a result finds its element in an operand that was broadcast to the result's shape.
Indices broadcast_indices(std::span<const Expr> at, std::span<const Expr> result,
                          std::span<const Expr> operand);

// Each operand's element for that position.
std::vector<Expr> broadcast_elements(Buffers operands, const Indices& at, const Shape& result);

// Sixteen-bit floats compute in float32.
DType working_type(DType type);

// [first, last)
Axes axis_range(int first, int last);
Axes inverse_of(const Axes& order);
// Where `axes` are after a transpose by `order`, sorted.
Axes moved_axes(const Axes& axes, const Axes& order);

template <class T>
std::vector<T> pick(const std::vector<T>& list, const Axes& positions) {
  std::vector<T> picked;
  picked.reserve(positions.size());
  for (int position : positions) picked.push_back(list[position]);
  return picked;
}

}  // namespace tilery::ops
