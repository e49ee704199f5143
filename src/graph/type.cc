#include "graph/type.h"

#include <algorithm>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "expr/traverse.h"
#include "support/error.h"

namespace tilery::graph {

int length_of(const Expr& e) {
  if (e.operands().empty()) return 1;
  int length = 0;
  expr::for_each_node(e, [&](const Expr&) { ++length; });
  return length;
}

void check_limits(const Shape& shape) {
  if (shape.size() > kMaxRank) throw unsupported("rank {} is above the limit of {}", shape.size(), kMaxRank);
  // An empty axis counts as 1, because the strides of an empty tensor must not overflow either.
  int64_t count = 1;
  for (const Expr& dimension : shape) {
    if (length_of(dimension) > kLongestSize) {
      throw unsupported("a size depends on dimensions through more than {} operations", kLongestSize);
    }
    int64_t size = dimension.as_integer().value_or(1);
    if (size < 0) throw invalid_model("the shape {} has a negative size", expr::to_string(shape));
    if (size > kMaxElements / count) {
      throw invalid_model("the shape {} is too large: the limit is {} elements", expr::to_string(shape),
                          kMaxElements);
    }
    count *= std::max<int64_t>(size, 1);
  }
}

Shape canonical(Shape shape) {
  for (Expr& size : shape) {
    size = expr::simplify(size);
    if (!size.as_integer() && expr::bounds(size).min < 0) size = expr::simplify(maximum(size, 0));
  }
  return shape;
}

std::optional<int64_t> static_element_count(const Shape& shape) {
  int64_t count = 1;
  for (const Expr& dimension : shape) {
    std::optional<int64_t> size = dimension.as_integer();
    if (!size) return std::nullopt;
    count *= *size;
  }
  return count;
}

std::optional<int64_t> static_size_in_bytes(const TensorType& type) {
  std::optional<int64_t> count = static_element_count(type.shape);
  if (!count) return std::nullopt;
  return *count * size_in_bytes(type.dtype);
}

std::string to_string(const TensorType& type) {
  return std::string(name_of(type.dtype)) + expr::to_string(type.shape);
}

std::string to_string(const Axes& axes) { return expr::to_string(Shape(axes.begin(), axes.end())); }

}  // namespace tilery::graph
