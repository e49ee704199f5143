#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "expr/expr.h"

namespace tilery::graph {

using expr::Expr;
using expr::Shape;
using Axes = std::vector<int>;

// With these limits, arithmetic on a tensor's sizes and positions stays far from overflow.
inline constexpr size_t kMaxRank = 32;
inline constexpr int64_t kMaxElements = int64_t{1} << 44;

struct TensorType {
  DType dtype;
  Shape shape;

  int rank() const { return static_cast<int>(shape.size()); }
  bool operator==(const TensorType&) const = default;
};

// The most operations in a symbolic size, which bounds the time and the stack that simplifying it takes.
inline constexpr int kLongestSize = 512;

// The number of different subexpressions.
int length_of(const Expr& e);

// Refuses a negative size and a shape beyond the limits.
void check_limits(const Shape& shape);

// The form that shapes have in a graph. Sizes are simplified, so that == compares them, and are visibly not
// negative, which index arithmetic on them needs. A shape rule asserts that the clamp to 0 never applies.
Shape canonical(Shape shape);

// Each is empty when a dimension is symbolic.
std::optional<int64_t> static_element_count(const Shape& shape);
std::optional<int64_t> static_size_in_bytes(const TensorType& type);

// "float32[1, seq, 384]"
std::string to_string(const TensorType& type);
// "[0, 2, 1]"
std::string to_string(const Axes& axes);

}  // namespace tilery::graph
