// Operators that draw random numbers.
#include <bit>

#include "graph/elements.h"
#include "onnx/converters.h"
#include "onnx/operands.h"
#include "onnx/tensor_reader.h"
#include "ops/computation.h"
#include "ops/cumulative.h"
#include "ops/elementwise.h"
#include "ops/normalization.h"
#include "ops/random.h"
#include "ops/reduce.h"
#include "ops/view.h"
#include "support/bytes.h"
#include "support/crc32.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using graph::scalar;
using graph::TensorType;

// Nodes without a seed must not draw the same numbers as each other.
uint64_t seed_from_name(const NodeReader& node) {
  return uint64_t{1} << 32 | crc32_of(bytes_of(node.first_output()));
}

uint64_t read_seed(NodeReader& node) {
  return node.has("seed") ? std::bit_cast<uint32_t>(node.real("seed", 0)) : seed_from_name(node);
}

DType read_dtype(NodeReader& node, DType otherwise) {
  return node.has("dtype") ? dtype_from_onnx(node.integer("dtype")) : otherwise;
}

TensorType read_type(NodeReader& node, bool is_like_input) {
  TensorType type{DType::Float32};
  if (is_like_input) {
    type = node.input(0).type();
  } else {
    for (int64_t size : node.integers("shape")) type.shape.emplace_back(size);
  }
  type.dtype = read_dtype(node, type.dtype);
  if (!is_float(type.dtype)) throw invalid_model("cannot draw numbers of type {}", name_of(type.dtype));
  return type;
}

Value rescaled(Builder& g, const Value& x, double scale, double offset) {
  return g.add(ops::kAdd, {g.add(ops::kMul, {x, scalar(x.dtype(), scale)}), scalar(x.dtype(), offset)});
}

Converter normal(bool is_like_input) {
  return [is_like_input](Builder& g, NodeReader& node) -> Values {
    auto [dtype, shape] = read_type(node, is_like_input);
    Value drawn = ops::random_normal(g, {ops::working_type(dtype), shape}, read_seed(node));
    return {ops::cast(g, rescaled(g, drawn, node.real("scale", 1), node.real("mean", 0)), dtype)};
  };
}

Converter uniform(bool is_like_input) {
  return [is_like_input](Builder& g, NodeReader& node) -> Values {
    auto [dtype, shape] = read_type(node, is_like_input);
    Value drawn = ops::random_uniform(g, {ops::working_type(dtype), shape}, read_seed(node));
    double low = node.real("low", 0);
    return {ops::cast(g, rescaled(g, drawn, node.real("high", 1) - low, low), dtype)};
  };
}

Values bernoulli(Builder& g, NodeReader& node) {
  Value chances = widened_floats(g, node.input(0));
  Value wins = g.add(ops::kLess, {ops::random_uniform(g, chances.type(), read_seed(node)), chances});
  return {ops::cast(g, wins, read_dtype(node, node.input(0).dtype()))};
}

// A sample is the number of classes whose cumulative probability a uniform draw reaches.
Values multinomial(Builder& g, NodeReader& node) {
  ops::expect_rank(node.input(0), 2, "the input");
  Value chances = g.add(ops::Softmax{{1}}, {ops::cast(g, widened_floats(g, node.input(0)), DType::Float64)});
  Value starts = ops::unsqueeze(g, ops::accumulate(g, chances, 1, {.exclusive = true}), {1});
  Value drawn = ops::random_uniform(
      g, {DType::Float64, {chances.shape()[0], node.integer("sample_size", 1), 1}}, read_seed(node));
  Value reached = ops::cast(g, g.add(ops::kLessEqual, {starts, drawn}), read_dtype(node, DType::Int32));
  ops::expect_indices(reached, "'dtype'");
  return {rescaled(g, ops::squeeze(g, ops::reduce(g, ops::Reduce::Kind::Sum, reached, {2}), {2}), 1, -1)};
}

Values dropout(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  DType mask_type = node.opset() < 10 ? x.dtype() : DType::Bool;
  uint64_t seed = node.has("seed") ? node.integer("seed") : seed_from_name(node);
  Value ratio =
      node.has_input(1) ? input_scalar(g, node, 1) : scalar(DType::Float32, node.real("ratio", 0.5F));
  Value trains = node.has_input(2) ? input_scalar(g, node, 2)
                                   : scalar(DType::Bool, node.opset() < 7 && !node.flag("is_test"));
  if (graph::as_single_constant(trains) == expr::boolean(false))
    return {x, ops::expand(g, scalar(mask_type, 1), x.shape())};

  Value wide = widened_floats(g, x);
  Value zero = scalar(wide.dtype(), 0);
  ratio = g.add(ops::Where{}, {trains, ops::cast(g, ratio, wide.dtype()), zero});
  Value kept = g.add(ops::kLessEqual, {ratio, ops::random_uniform(g, wide.type(), seed)});
  Value y = g.add(ops::Where{}, {kept, g.add(ops::kDiv, {wide, rescaled(g, ratio, -1, 1)}), zero});
  return {ops::cast(g, y, x.dtype()), ops::cast(g, kept, mask_type)};
}

}  // namespace

ConverterTable random_converters() {
  return {
      {"Bernoulli", bernoulli},
      {"Dropout", dropout},
      {"Multinomial", multinomial},
      {"RandomNormal", normal(/*is_like_input=*/false)},
      {"RandomNormalLike", normal(/*is_like_input=*/true)},
      {"RandomUniform", uniform(/*is_like_input=*/false)},
      {"RandomUniformLike", uniform(/*is_like_input=*/true)},
  };
}

}  // namespace tilery::onnx
