// Operators that combine elements along axes: reductions, softmax and normalisations.
#include "expr/printer.h"
#include "onnx/converters.h"
#include "onnx/tensor_reader.h"
#include "ops/elementwise.h"
#include "ops/normalization.h"
#include "ops/reduce.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using Kind = ops::Reduce::Kind;

// Keeps the reduced axes.
using Reducer = std::function<Value(Builder& g, const Value& x, const Axes& axes)>;

Value widened(Builder& g, const Value& x) { return ops::cast(g, x, ops::working_type(x.dtype())); }

// Roots and logarithms of integers are taken in float64.
Value as_float(Builder& g, const Value& x) {
  return is_integer(x.dtype()) ? ops::cast(g, x, DType::Float64) : x;
}

Reducer plain(Kind kind) {
  return [kind](Builder& g, const Value& x, const Axes& axes) { return ops::reduce(g, kind, x, axes); };
}

Value sum_of_magnitudes(Builder& g, const Value& x, const Axes& axes) {
  return ops::reduce(g, Kind::Sum, g.add(ops::kAbs, {x}), axes);
}

Value sum_of_squares(Builder& g, const Value& x, const Axes& axes) {
  return ops::reduce(g, Kind::Sum, g.add(ops::kMul, {x, x}), axes);
}

Value length(Builder& g, const Value& x, const Axes& axes) {
  return g.add(ops::kSqrt, {sum_of_squares(g, as_float(g, x), axes)});
}

Value log_of_sum(Builder& g, const Value& x, const Axes& axes) {
  return g.add(ops::kLog, {ops::reduce(g, Kind::Sum, as_float(g, x), axes)});
}

Value log_sum_exp(Builder& g, const Value& x, const Axes& axes) {
  return ops::log_sum_exp(g, as_float(g, x), axes);
}

Converter reduction(Reducer reducer, int axes_are_input_from = 18) {
  return [reducer = std::move(reducer), axes_are_input_from](Builder& g, NodeReader& node) -> Values {
    Value x = node.input(0);
    Axes axes = node.axes_from(1, axes_are_input_from, x.rank()).value_or(Axes());
    if (!node.flag("noop_with_empty_axes") && axes.empty()) axes = ops::axis_range(0, x.rank());
    Value reduced = ops::cast(g, reducer(g, widened(g, x), axes), x.dtype());
    return {node.flag("keepdims", true) ? reduced : ops::squeeze(g, reduced, axes)};
  };
}

Converter position_of(Kind extreme) {
  return [extreme](Builder& g, NodeReader& node) -> Values {
    Value x = node.input(0);
    int axis = to_axis(node.integer("axis", 0), x.rank());
    Value position = ops::position_of_extreme(g, extreme, x, axis, node.flag("select_last_index"));
    return {node.flag("keepdims", true) ? position : ops::squeeze(g, position, {axis})};
  };
}

Value with_channels(const Value& x) {
  if (x.rank() < 2)
    throw invalid_model("the input has shape {}, and so no channels", expr::to_string(x.shape()));
  return x;
}

Converter global_pool(Kind kind) {
  return [kind](Builder& g, NodeReader& node) -> Values {
    Value x = with_channels(node.input(0));
    return {ops::reduce(g, kind, x, ops::axis_range(2, x.rank()))};
  };
}

Converter softmax(bool logarithmic) {
  return [logarithmic](Builder& g, NodeReader& node) -> Values {
    Value x = node.input(0);
    // Before opset 13 it ran over all the axes from `axis` on.
    bool flattens = node.opset() < 13;
    int axis = to_axis(node.integer("axis", flattens ? 1 : -1), x.rank());
    return {g.add(ops::Softmax{ops::axis_range(axis, flattens ? x.rank() : axis + 1), logarithmic}, {x})};
  };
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

Values batch_normalization(Builder& g, NodeReader& node) {
  node.ignore("momentum");
  if (node.flag("training_mode") || (node.opset() < 14 && node.output_count() > 1))
    throw unsupported("training mode is not supported");
  if (!node.flag("spatial", true)) throw unsupported("the attribute 'spatial' is supported only as 1");

  Value input = node.input(0);
  Value x = widened(g, input.rank() == 1 ? ops::unsqueeze(g, input, {1}) : with_channels(input));
  auto vector = [&](size_t i) { return per_channel(g, node.input(i), x); };
  Value factor = g.add(ops::kDiv, {vector(1), root_of_sum(g, vector(4), node.real("epsilon", 1e-5F))});
  Value y = scaled_per_channel(g, g.add(ops::kSub, {x, vector(3)}), factor, node.input(2));
  return {ops::reshape(g, ops::cast(g, y, input.dtype()), input.shape())};
}

}  // namespace

ConverterTable reduction_converters() {
  return {
      {"ArgMax", position_of(Kind::Max)},
      {"ArgMin", position_of(Kind::Min)},
      {"BatchNormalization", batch_normalization},
      {"GlobalAveragePool", global_pool(Kind::Mean)},
      {"GlobalMaxPool", global_pool(Kind::Max)},
      {"InstanceNormalization", instance_normalization},
      {"LayerNormalization", layer_normalization},
      {"LogSoftmax", softmax(/*logarithmic=*/true)},
      {"RMSNormalization", rms_normalization},
      {"ReduceL1", reduction(sum_of_magnitudes)},
      {"ReduceL2", reduction(length)},
      {"ReduceLogSum", reduction(log_of_sum)},
      {"ReduceLogSumExp", reduction(log_sum_exp)},
      {"ReduceMax", reduction(plain(Kind::Max))},
      {"ReduceMean", reduction(plain(Kind::Mean))},
      {"ReduceMin", reduction(plain(Kind::Min))},
      {"ReduceProd", reduction(plain(Kind::Product))},
      {"ReduceSum", reduction(plain(Kind::Sum), 13)},
      {"ReduceSumSquare", reduction(sum_of_squares)},
      {"Softmax", softmax(/*logarithmic=*/false)},
  };
}

}  // namespace tilery::onnx
