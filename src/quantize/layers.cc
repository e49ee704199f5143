#include "quantize/layers.h"

#include <algorithm>
#include <cmath>

namespace tilery::quantize {
namespace {

bool is_activation(const FloatModel& model, std::string_view tensor) {
  return !model.is_constant(tensor) && model.type_of(tensor).dtype == DType::Float32;
}

// Where a layer's result has its channels.
struct Channels {
  size_t count;
  int axes_after;
  int rank;
};

// A constant that is added to the result, as one number for each channel.
std::optional<std::vector<float>> as_bias(const std::optional<Constant>& added, const Channels& channels) {
  if (!added || std::ssize(added->shape) > channels.rank) return std::nullopt;
  if (added->values.size() == 1) return std::vector<float>(channels.count, added->values[0]);
  const int64_t axis = std::ssize(added->shape) - 1 - channels.axes_after;
  if (axis < 0 || added->shape[axis] != channels.count || added->values.size() != channels.count)
    return std::nullopt;
  return added->values;
}

std::optional<std::vector<float>> bias_added_by(const FloatModel& model, const NodeProto& node,
                                                std::string_view sums, const Channels& channels) {
  if (!is_one_of(node, {"Add"}) || node.inputs.size() != 2) return std::nullopt;
  return as_bias(model.constant(node.inputs[node.inputs[0] == sums ? 1 : 0]), channels);
}

bool fold_normalization(const FloatModel& model, const NodeProto& node, Product& product) {
  if (!is_one_of(node, {"BatchNormalization"}) || node.outputs.size() != 1 ||
      integer_attribute(node, "training_mode", 0) != 0)
    return false;
  enum Operand { kScale, kShift, kMean, kVariance, kOperands };
  std::vector<std::vector<float>> operands;
  for (size_t i = 0; i < kOperands; ++i) {
    std::optional<Constant> operand = model.constant(input_of(node, 1 + i));
    if (!operand || operand->values.size() != product.channels()) return false;
    operands.push_back(std::move(operand->values));
  }
  const double epsilon = real_attribute(node, "epsilon", 1e-5F);
  std::vector<double> factors;
  for (size_t c = 0; c < product.channels(); ++c) {
    factors.push_back(operands[kScale][c] / std::sqrt(operands[kVariance][c] + epsilon));
    product.bias[c] =
        static_cast<float>((product.bias[c] - operands[kMean][c]) * factors[c] + operands[kShift][c]);
  }
  std::vector<float>& weights = product.weights.values;
  product.for_each_weight(
      [&](size_t i, size_t c) { weights[i] = static_cast<float>(weights[i] * factors[c]); });
  return true;
}

// For Conv and Gemm, which take a bias.
void fold_followers(const FloatModel& model, const Channels& channels, Layer& layer) {
  Product& product = *layer.product;
  while (const NodeProto* next = model.only_reader(layer.result)) {
    if (const auto added = bias_added_by(model, *next, layer.result, channels)) {
      std::ranges::transform(product.bias, *added, product.bias.begin(), std::plus());
    } else if (!fold_normalization(model, *next, product)) {
      return;
    }
    product.folded.push_back(next);
    layer.result = next->outputs[0];
  }
}

void take_bias_node(const FloatModel& model, const Channels& channels, Layer& layer) {
  const NodeProto* next = model.only_reader(layer.result);
  const auto added = next ? bias_added_by(model, *next, layer.result, channels) : std::nullopt;
  if (!added) return;
  layer.product->bias = *added;
  layer.product->bias_node = next;
  layer.result = next->outputs[0];
}

std::optional<Layer> product_at(const FloatModel& model, const NodeProto& node) {
  std::optional<Constant> weights = model.constant(node.inputs[1]);
  const bool is_conv = node.op_type == "Conv";
  if (!weights || (!is_conv && weights->shape.size() != 2)) return std::nullopt;
  const int channel_axis = is_conv || integer_attribute(node, "transB", 0) != 0 ? 0 : 1;
  Layer layer{&node, {node.inputs[0]}, node.outputs[0], Product{std::move(*weights), channel_axis}};
  Product& product = *layer.product;
  const int rank = model.type_of(node.inputs[0]).rank();
  const Channels channels{product.channels(), is_conv ? rank - 2 : 0, rank};
  if (node.op_type == "MatMul") {
    take_bias_node(model, channels, layer);
    return layer;
  }

  product.bias.resize(channels.count);
  const float alpha = real_attribute(node, "alpha", 1), beta = real_attribute(node, "beta", 1);
  if (!input_of(node, 2).empty() && beta != 0) {
    const auto bias = as_bias(model.constant(node.inputs[2]), {channels.count, 0, rank});
    if (!bias) return std::nullopt;
    std::ranges::transform(*bias, product.bias.begin(), [&](float number) { return number * beta; });
  }
  for (float& weight : product.weights.values) weight *= alpha;
  fold_followers(model, channels, layer);
  return layer;
}

// What broadcasts, such as a mask, is no residual.
std::optional<Layer> sum_at(const FloatModel& model, const NodeProto& node) {
  if (!is_activation(model, node.inputs[1]) || model.type_of(node.inputs[0]) != model.type_of(node.inputs[1]))
    return std::nullopt;
  return Layer{&node, node.inputs, node.outputs[0]};
}

}  // namespace

bool is_clamp(const FloatModel& model, const NodeProto& node) {
  if (!is_one_of(node, {"Clip"})) return is_one_of(node, {"Relu"});
  const auto limit = [&](std::string_view attribute, size_t input) -> float {
    if (input_of(node, input).empty()) return real_attribute(node, attribute, 0);
    const std::optional<Constant> given = model.constant(node.inputs[input]);
    return given ? given->values[0] : NAN;
  };
  return limit("min", 1) <= 0 && limit("max", 2) >= 0;
}

std::optional<Layer> layer_at(const FloatModel& model, const NodeProto& node) {
  if (!is_one_of(node, {"Add", "Conv", "Gemm", "MatMul"}) || !is_activation(model, node.inputs[0]))
    return std::nullopt;
  std::optional<Layer> layer = node.op_type == "Add" ? sum_at(model, node) : product_at(model, node);
  while (layer) {
    const NodeProto* next = model.only_reader(layer->result);
    if (!next || !is_clamp(model, *next)) break;
    layer->result = next->outputs[0];
  }
  return layer;
}

}  // namespace tilery::quantize
