// Finds what can be quantised.
#pragma once

#include "quantize/float_model.h"

namespace tilery::quantize {

// The constants of a convolution or a matrix product, with those of the nodes that are folded into it.
struct Product {
  Constant weights;
  int channel_axis;         // of the weights: the one that counts the result's channels
  std::vector<float> bias;  // for each channel; empty only for a MatMul that no Add follows
  std::vector<const NodeProto*> folded;
  const NodeProto* bias_node = nullptr;  // the Add after a MatMul

  size_t channels() const { return weights.shape[channel_axis]; }
  // Calls `visit(position, channel)` for each weight.
  template <class Visit>
  void for_each_weight(Visit visit) const {
    const size_t count = weights.values.size();
    const size_t run = channel_axis == 0 ? count / channels() : 1;
    for (size_t i = 0; i < count;) {
      for (size_t channel = 0; channel < channels(); ++channel) {
        for (const size_t end = i + run; i < end; ++i) visit(i, channel);
      }
    }
  }
};

// A product with constant weights, or the sum of two activations, and the clamps after it.
struct Layer {
  const NodeProto* node;
  std::vector<std::string_view> operands;  // the activations: the node's first inputs
  std::string_view result;
  std::optional<Product> product;
  bool is_quantized = true;
};

// Empty if the node starts none.
std::optional<Layer> layer_at(const FloatModel& model, const NodeProto& node);

// Whether it is a Relu, or a Clip to a constant range that holds 0.
bool is_clamp(const FloatModel& model, const NodeProto& node);

}  // namespace tilery::quantize
