// Operators whose results follow from attributes and shapes.
#include <algorithm>
#include <cmath>

#include "expr/simplify.h"
#include "graph/elements.h"
#include "onnx/converters.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;

template <class Number>
Value list_constant(DType dtype, const std::vector<Number>& numbers) {
  std::span<const std::byte> bytes = std::as_bytes(std::span(numbers));
  return Value::constant({dtype, {numbers.size()}}, graph::Storage::owning({bytes.begin(), bytes.end()}));
}

Values constant(Builder& g, NodeReader& node) {
  if (node.has("value")) return {node.tensor("value")};
  if (node.has("value_float")) return {graph::scalar(DType::Float32, node.real("value_float", 0))};
  if (node.has("value_floats")) return {list_constant(DType::Float32, node.reals("value_floats"))};
  if (node.has("value_int")) return {g.elements({DType::Int64, {}}, {node.integer("value_int")})};
  if (node.has("value_ints")) return {list_constant(DType::Int64, node.integers("value_ints"))};
  node.check_all_read();
  throw invalid_model("it has no value");
}

Values constant_of_shape(Builder& g, NodeReader& node) {
  Value fill =
      node.has("value") ? ops::reshape(g, node.tensor("value"), {}) : graph::scalar(DType::Float32, 0);
  return {ops::expand(g, fill, node.input_sizes(0))};
}

Values shape(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  auto clamped = [rank = int64_t{x.rank()}](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  int64_t start = clamped(node.integer("start", 0));
  int64_t end = std::max(start, clamped(node.integer("end", x.rank())));
  return {g.elements({DType::Int64, {end - start}}, {x.shape().begin() + start, x.shape().begin() + end})};
}

Values size(Builder& g, NodeReader& node) {
  return {g.elements({DType::Int64, {}}, {expr::simplify(expr::element_count(node.input(0).shape()))})};
}

// ceil((limit - start) / delta), which may be negative.
Expr range_steps(const Expr& start, const Expr& limit, const Expr& delta) {
  if (delta.op() != expr::Op::Constant)
    throw unsupported("the step must be constant, but depends on a dimension");
  if (delta == ops::like(delta, 0)) throw invalid_model("the step cannot be 0");

  if (is_float(delta.dtype())) {
    auto wide = [](const Expr& e) { return cast(DType::Float64, e); };
    Expr steps = expr::apply(expr::Op::Ceil, {(wide(limit) - wide(start)) / wide(delta)});
    if (!(std::abs(steps.as_float().value_or(0)) <= graph::kMaxElements))
      throw invalid_model("the range is too long");
    return cast(DType::Index, steps);
  }

  int64_t step = *delta.as_integer();
  int64_t known_distance = 0;
  if (__builtin_sub_overflow(limit.as_integer().value_or(0), start.as_integer().value_or(0),
                             &known_distance) ||
      std::max(known_distance, step) > INT64_MAX / 4 || std::min(known_distance, step) < INT64_MIN / 4) {
    throw unsupported("the range or its step is too long");
  }
  Expr distance = graph::to_index(limit) - graph::to_index(start);
  return step > 0 ? ceil_div(distance, step) : ceil_div(-distance, -step);
}

Values range(Builder& g, NodeReader& node) {
  Values scalars;
  std::vector<Expr> known;
  for (size_t i = 0; i < 3; ++i) {
    scalars.push_back(ops::reshape(g, node.input(i), {}));
    if (!graph::has_known_elements(scalars[i])) {
      throw unsupported("input {} must be constant or follow from shapes, but is known only at run time", i);
    }
    known.push_back(graph::element_of(scalars[i], 0));
  }
  DType dtype = ops::expect_same_dtype(types_of(scalars), ops::Domain::Number);
  if (node.integer("stash_type", 1) != 1)
    throw unsupported("the attribute 'stash_type' is supported only as float32");
  DType working = ops::working_type(dtype);
  Value counter = g.add(ops::Iota{working, maximum(range_steps(known[0], known[1], known[2]), 0)}, {});
  Value offsets = g.add(ops::kMul, {counter, ops::cast(g, scalars[2], working)});
  return {ops::cast(g, g.add(ops::kAdd, {ops::cast(g, scalars[0], working), offsets}), dtype)};
}

}  // namespace

ConverterTable constant_converters() {
  return {
      {"Constant", constant}, {"ConstantOfShape", constant_of_shape}, {"Range", range}, {"Shape", shape},
      {"Size", size},
  };
}

}  // namespace tilery::onnx
