// Operators whose results follow from attributes and shapes.
#include <algorithm>

#include "expr/simplify.h"
#include "graph/elements.h"
#include "onnx/converters.h"
#include "onnx/operands.h"
#include "onnx/tensor_reader.h"
#include "ops/computation.h"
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

// ceil((limit - start) / delta) as a formula of sizes, for integers with a constant step.
Expr whole_steps(const Expr& start, const Expr& limit, int64_t step) {
  if (step == 0) throw invalid_model("the step cannot be 0");
  int64_t known_distance = 0;
  if (__builtin_sub_overflow(limit.as_integer().value_or(0), start.as_integer().value_or(0),
                             &known_distance) ||
      std::max(known_distance, step) > INT64_MAX / 4 || std::min(known_distance, step) < INT64_MIN / 4) {
    throw unsupported("the range or its step is too long");
  }
  return step > 0 ? ceil_div(limit - start, step) : ceil_div(start - limit, -step);
}

Expr range_length(Builder& g, const Values& scalars) {
  std::optional<Expr> step = graph::as_single_constant(scalars[2]);
  if (step && step->as_integer())
    return maximum(whole_steps(g.read_sizes(scalars[0])[0], g.read_sizes(scalars[1])[0], *step->as_integer()),
                   0);

  return ops::computed_sizes(g, scalars, 1, [](ops::Buffers in, size_t) {
    auto operand = [&](int i, DType dtype) { return cast(dtype, in[i]({})); };
    Expr delta = operand(2, DType::Float64);
    Expr steps = ops::ceil((operand(1, DType::Float64) - operand(0, DType::Float64)) /
                           checked(~equal(delta, 0), delta, "the step cannot be 0"));
    Expr exact = is_float(in[0].dtype()) ? steps
                                         : -floor_div(operand(0, DType::Int64) - operand(1, DType::Int64),
                                                      operand(2, DType::Int64));
    return checked(less_equal(steps, graph::kMaxElements), select(less(steps, 0), 0, exact),
                   "the range is too long");
  })[0];
}

Values range(Builder& g, NodeReader& node) {
  Values scalars{input_scalar(g, node, 0), input_scalar(g, node, 1), input_scalar(g, node, 2)};
  DType dtype = ops::expect_same_dtype(scalars, ops::Domain::Number);
  if (node.integer("stash_type", 1) != 1)
    throw unsupported("the attribute 'stash_type' is supported only as float32");
  DType working = ops::working_type(dtype);
  Value counter = g.add(ops::Iota{working, range_length(g, scalars)}, {});
  Value offsets = g.add(ops::kMul, {counter, ops::cast(g, scalars[2], working)});
  return {ops::cast(g, g.add(ops::kAdd, {ops::cast(g, scalars[0], working), offsets}), dtype)};
}

Values eye_like(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  ops::expect_rank(x, 2, "the input");
  DType dtype = node.has("dtype") ? dtype_from_onnx(node.integer("dtype")) : x.dtype();
  int64_t diagonal = std::clamp(node.integer("k", 0), -graph::kMaxElements, graph::kMaxElements);
  Value eye =
      ops::tabulate(g, "eye", {}, {DType::Bool, x.shape()},
                    [=](ops::Buffers, const ops::Indices& at) { return equal(at[1] - at[0], diagonal); });
  return {ops::cast(g, eye, dtype)};
}

}  // namespace

ConverterTable constant_converters() {
  return {
      {"Constant", constant}, {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},  {"Range", range},
      {"Shape", shape},       {"Size", size},
  };
}

}  // namespace tilery::onnx
