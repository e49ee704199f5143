// Operators that scale elements by statistics of their neighbours.
#include "expr/printer.h"
#include "onnx/converters.h"
#include "onnx/operands.h"
#include "onnx/tensor_reader.h"
#include "ops/computation.h"
#include "ops/elementwise.h"
#include "ops/normalization.h"
#include "ops/reduce.h"
#include "ops/stages.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using Kind = ops::Reduce::Kind;

Value with_channels(const Value& x) {
  if (x.rank() < 2)
    throw invalid_model("the input has shape {}, and so no channels", expr::to_string(x.shape()));
  return x;
}

// Statistics are taken in float32 at least, and in more if the node asks.
Value stashed(Builder& g, NodeReader& node, const Value& x) {
  DType asked = dtype_from_onnx(node.integer("stash_type", 1));
  ops::expect_same_dtype({&x.type(), 1}, ops::Domain::Float);
  return asked == DType::Float64 ? ops::cast(g, x, asked) : widened(g, x);
}

// Applies a scale or a bias, which must not broadcast `x`.
Value adjusted(Builder& g, const ops::Elementwise& op, const Value& x, const Value& by) {
  Value result = g.add(op, {x, by});
  if (result.rank() != x.rank()) throw invalid_model("a scale or bias has a higher rank than the input");
  return ops::reshape(g, result, x.shape());
}

// A vector with one element for each channel, ready to broadcast against `x`.
Value per_channel(Builder& g, const Value& vector, const Value& x) {
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.shape()[1];
  return ops::reshape(g, ops::cast(g, vector, x.dtype()), shape);
}

Value scaled_per_channel(Builder& g, const Value& x, const Value& scale, const Value& bias) {
  return g.add(ops::kAdd, {g.add(ops::kMul, {x, per_channel(g, scale, x)}), per_channel(g, bias, x)});
}

Value root_of_sum(Builder& g, const Value& variance, float epsilon) {
  return g.add(ops::kSqrt, {g.add(ops::kAdd, {variance, graph::scalar(variance.dtype(), epsilon)})});
}

Value mean_square(Builder& g, const Value& x, const Axes& axes) {
  return ops::reduce(g, Kind::Mean, g.add(ops::kMul, {x, x}), axes);
}

Values layer_normalization(Builder& g, NodeReader& node) {
  DType dtype = node.input(0).dtype();
  Value x = stashed(g, node, node.input(0));
  Axes axes = ops::axis_range(to_axis(node.integer("axis", -1), x.rank()), x.rank());
  float epsilon = node.real("epsilon", 1e-5F);

  Value y =
      adjusted(g, ops::kMul, ops::cast(g, g.add(ops::Standardize{axes, epsilon}, {x}), dtype), node.input(1));
  if (node.has_input(2)) y = adjusted(g, ops::kAdd, y, node.input(2));
  if (node.output_count() == 1) return {y};

  DType statistics = dtype_from_onnx(node.integer("stash_type", 1));
  Value mean = ops::reduce(g, Kind::Mean, x, axes);
  Value deviation = root_of_sum(g, mean_square(g, g.add(ops::kSub, {x, mean}), axes), epsilon);
  return {y, ops::cast(g, mean, statistics), ops::cast(g, g.add(ops::kReciprocal, {deviation}), statistics)};
}

Values rms_normalization(Builder& g, NodeReader& node) {
  Value x = stashed(g, node, node.input(0));
  Value scale = node.input(1);
  Axes axes = ops::axis_range(to_axis(node.integer("axis", -1), x.rank()), x.rank());
  Value y = g.add(ops::kDiv, {x, root_of_sum(g, mean_square(g, x, axes), node.real("epsilon", 1e-5F))});
  return {adjusted(g, ops::kMul, ops::cast(g, y, scale.dtype()), scale)};
}

Values instance_normalization(Builder& g, NodeReader& node) {
  Value x = with_channels(node.input(0));
  Value y =
      g.add(ops::Standardize{ops::axis_range(2, x.rank()), node.real("epsilon", 1e-5F)}, {widened(g, x)});
  return {ops::cast(g, scaled_per_channel(g, y, node.input(1), node.input(2)), x.dtype())};
}

Values group_normalization(Builder& g, NodeReader& node) {
  Value x = with_channels(node.input(0));
  int64_t groups = node.integer("num_groups");
  if (groups < 1 || groups > INT32_MAX) throw invalid_model("there cannot be {} groups", groups);
  Shape split =
      ops::joined({{x.shape()[0], groups, floor_div(x.shape()[1], groups)}, ops::after(x.shape(), 2)});
  Value y = g.add(ops::Standardize{ops::axis_range(2, x.rank() + 1), node.real("epsilon", 1e-5F)},
                  {ops::reshape(g, stashed(g, node, x), split)});
  // Until opset 21 there was a scale and a bias for each group, not for each channel.
  if (node.opset() >= 21) y = ops::reshape(g, y, x.shape());
  y = scaled_per_channel(g, y, node.input(1), node.input(2));
  return {ops::reshape(g, ops::cast(g, y, x.dtype()), x.shape())};
}

bool trains(NodeReader& node) {
  if (node.opset() >= 14) return node.flag("training_mode");
  if ((node.opset() < 7 && !node.flag("is_test")) || node.output_count() > 1)
    throw unsupported("training mode is supported only from opset 14");
  return false;
}

Values batch_normalization(Builder& g, NodeReader& node) {
  Value input = node.input(0);
  Value x = widened(g, input.rank() == 1 ? ops::unsqueeze(g, input, {1}) : with_channels(input));
  // Each element of a sample then has statistics of its own.
  if (node.opset() < 9 && !node.flag("spatial", true))
    x = ops::reshape(g, x, {x.shape()[0], expr::element_count(ops::after(x.shape(), 1))});
  float momentum = node.real("momentum", 0.9F);
  Value mean = per_channel(g, node.input(3), x);
  Value variance = per_channel(g, node.input(4), x);

  Values results(1);
  if (trains(node)) {
    Axes axes = ops::axis_range(0, x.rank());
    axes.erase(axes.begin() + 1);
    auto running = [&](const Value& old, const Value& observed, const Value& like) {
      auto weighted = [&](const Value& v, double weight) {
        return g.add(ops::kMul, {v, graph::scalar(v.dtype(), weight)});
      };
      Value blend = g.add(ops::kAdd, {weighted(old, momentum), weighted(observed, 1.0 - momentum)});
      results.push_back(ops::reshape(g, ops::cast(g, blend, like.dtype()), like.shape()));
      return observed;
    };
    mean = running(mean, ops::reduce(g, Kind::Mean, x, axes), node.input(3));
    variance = running(variance, mean_square(g, g.add(ops::kSub, {x, mean}), axes), node.input(4));
  }
  Value factor = g.add(
      ops::kDiv, {per_channel(g, node.input(1), x), root_of_sum(g, variance, node.real("epsilon", 1e-5F))});
  Value y = scaled_per_channel(g, g.add(ops::kSub, {x, mean}), factor, node.input(2));
  results[0] = ops::reshape(g, ops::cast(g, y, input.dtype()), input.shape());
  return results;
}

Values mean_variance_normalization(Builder& g, NodeReader& node) {
  Value x = widened(g, node.input(0));
  Axes axes;
  for (int64_t axis : node.has("axes") ? node.integers("axes") : std::vector<int64_t>{0, 2, 3})
    axes.push_back(to_axis(axis, x.rank()));
  Value centered = g.add(ops::kSub, {x, ops::reduce(g, Kind::Mean, x, axes)});
  Value deviation = g.add(ops::kSqrt, {mean_square(g, centered, axes)});
  Value y = g.add(ops::kDiv, {centered, g.add(ops::kAdd, {deviation, graph::scalar(x.dtype(), 1e-9)})});
  return {ops::cast(g, y, node.input(0).dtype())};
}

Values lp_normalization(Builder& g, NodeReader& node) {
  ops::expect_same_dtype({node.input(0)}, ops::Domain::Float);
  Value x = widened(g, node.input(0));
  int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) throw invalid_model("'p' must be 1 or 2, not {}", p);
  Value norm = ops::reduce(g, Kind::Sum, p == 1 ? g.add(ops::kAbs, {x}) : g.add(ops::kMul, {x, x}),
                           {to_axis(node.integer("axis", -1), x.rank())});
  if (p == 2) norm = g.add(ops::kSqrt, {norm});
  Value zero = graph::scalar(x.dtype(), 0);
  Value y = g.add(ops::Where{}, {g.add(ops::kEqual, {norm, zero}), zero, g.add(ops::kDiv, {x, norm})});
  return {ops::cast(g, y, node.input(0).dtype())};
}

Values local_response_normalization(Builder& g, NodeReader& node) {
  Value x = with_channels(node.input(0));
  ops::expect_same_dtype({x}, ops::Domain::Float);
  int64_t size = node.integer("size");
  if (size < 1 || size > INT32_MAX) throw invalid_model("'size' cannot be {}", size);
  auto stages = [size, alpha = node.real("alpha", 1e-4F), beta = node.real("beta", 0.75F),
                 bias = node.real("bias", 1)](loop::Builder& b, ops::Buffers in, ops::Types results) {
    const Shape& shape = results[0].shape;
    ops::Buffer squares = b.reduce(
        "squares", shape, loop::Combiner::Sum, {size}, [&](const ops::Indices& at, const ops::Indices& tap) {
          Expr channel = at[1] + tap[0] - (size - 1) / 2;
          Expr neighbour = ops::widened(in[0](ops::replaced(at, {1}, channel)));
          return if_then_else(ops::is_within(channel, shape[1]), neighbour * neighbour, 0);
        });
    return std::vector{b.compute("lrn", shape, [&](const ops::Indices& at) {
      Expr sum = squares(at);
      Expr divisor =
          ops::pow(ops::like(sum, bias) + ops::like(sum, alpha) / size * sum, ops::like(sum, beta));
      return cast(results[0].dtype, ops::widened(in[0](at)) / divisor);
    })};
  };
  return ops::compute(g, "lrn", {x}, {x.type()}, stages);
}

}  // namespace

ConverterTable normalization_converters() {
  return {
      {"BatchNormalization", batch_normalization},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LRN", local_response_normalization},
      {"LayerNormalization", layer_normalization},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", rms_normalization},
  };
}

}  // namespace tilery::onnx
