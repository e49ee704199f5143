#include "quantize/write_qdq.h"

#include <algorithm>
#include <cmath>

#include "onnx/node_order.h"
#include "quantize/weights.h"

namespace tilery::quantize {
namespace {

template <class Element>
Bytes bytes_in(const std::vector<Element>& elements) {
  return std::as_bytes(std::span(elements));
}

class QdqWriter {
 public:
  QdqWriter(ModelEditor& editor, const Plan& plan, const Grids& grids)
      : editor_(editor), plan_(plan), grids_(grids) {}

  // Layers are found by their outputs, so those are renamed last.
  void run() {
    for (size_t i = 0; i < plan_.sources.size(); ++i) add_parameters(plan_.sources[i], grids_.sources[i]);
    for (const auto& [tensor, activation] : plan_.activations) {
      if (activation.is_entry) entered_[tensor] = editor_.fresh_name(std::string(tensor) + "_dequantized");
    }
    for (size_t i = 0; i < plan_.layers.size(); ++i) {
      if (plan_.layers[i].is_quantized) rewrite(plan_.layers[i], grids_.weights[i]);
    }
    for (const auto& [tensor, activation] : plan_.activations) quantize(activation);
  }

 private:
  struct Parameters {
    std::string scale;
    std::string zero_point;
  };

  void add_parameters(const Source& source, const Grid& grid) {
    const std::string name(source.tensor);
    const std::vector zero_point{static_cast<int8_t>(grid.zero_point)};
    parameters_.push_back(
        {editor_.add_constant(name + "_scale", DType::Float32, {}, bytes_in(std::vector{grid.scale})),
         editor_.add_constant(name + "_zero_point", DType::Int8, {}, bytes_in(zero_point))});
  }

  void quantize(const Activation& activation) {
    const std::string name(activation.tensor);
    const std::string real = activation.is_entry ? name : editor_.fresh_name(name + "_float");
    if (!activation.is_entry) editor_.rename_output(name, real);
    const std::string steps = editor_.fresh_name(name + "_quantized");
    const auto& [scale, zero_point] = parameters_[activation.source];
    editor_.add_node({{real, scale, zero_point}, {steps}, "QuantizeLinear"});
    editor_.add_node(
        {{steps, scale, zero_point}, {activation.is_entry ? entered_.at(name) : name}, "DequantizeLinear"});
  }

  // Returns the name of the real numbers.
  std::string add_dequantized(const std::string& name, DType dtype, const std::vector<int64_t>& shape,
                              Bytes steps, const std::vector<float>& scales, int axis) {
    std::vector<int64_t> channels;
    if (scales.size() > 1) channels.push_back(std::ssize(scales));
    const std::vector<std::byte> zeros(scales.size() * size_in_bytes(dtype));
    std::string real = editor_.fresh_name(name);
    ModelEditor::Node node{{editor_.add_constant(name + "_quantized", dtype, shape, steps),
                            editor_.add_constant(name + "_scale", DType::Float32, channels, bytes_in(scales)),
                            editor_.add_constant(name + "_zero_point", dtype, channels, zeros)},
                           {real},
                           "DequantizeLinear"};
    if (!channels.empty()) node.add_attribute("axis", axis);
    editor_.add_node(std::move(node));
    return real;
  }

  std::string add_bias(const Layer& layer, std::vector<float> scales) {
    for (float& scale : scales) {
      scale *= grids_.sources[plan_.source_of(layer.operands[0])].scale;
      if (!std::isnormal(scale))
        throw unsupported("{}: the scale of its sums does not fit a float32", onnx::describe(*layer.node));
    }
    const std::vector<int32_t> steps = bias_steps(*layer.product, scales);
    return add_dequantized(std::string(onnx::name_of(*layer.node)) + "_bias", DType::Int32,
                           {std::ssize(steps)}, bytes_in(steps), scales, 0);
  }

  void rewrite(const Layer& layer, const std::vector<float>& scales) {
    const std::string_view sums = layer.node->outputs[0];
    ModelEditor::Node& node = editor_.producer_of(sums);
    for (size_t i = 0; i < layer.operands.size(); ++i) {
      if (entered_.contains(layer.operands[i])) node.inputs[i] = entered_.at(layer.operands[i]);
    }
    if (!layer.product) return;

    const Product& product = *layer.product;
    node.inputs.resize(2);
    node.inputs[1] = add_dequantized(std::string(onnx::name_of(*layer.node)) + "_weights", DType::Int8,
                                     product.weights.shape, bytes_in(weight_steps(product, scales)), scales,
                                     product.channel_axis);
    node.remove_attribute("alpha");
    node.remove_attribute("beta");
    if (product.bias_node) {
      std::vector<std::string>& terms = editor_.producer_of(product.bias_node->outputs[0]).inputs;
      terms[terms[0] == sums ? 1 : 0] = add_bias(layer, scales);
    } else if (!product.bias.empty()) {
      node.inputs.push_back(add_bias(layer, scales));
    }
    for (const NodeProto* folded : product.folded) editor_.remove_producer_of(folded->outputs[0]);
    if (!product.folded.empty()) editor_.rename_output(sums, std::string(product.folded.back()->outputs[0]));
  }

  ModelEditor& editor_;
  const Plan& plan_;
  const Grids& grids_;
  std::vector<Parameters> parameters_;  // of the sources
  std::map<std::string_view, std::string> entered_;
};

}  // namespace

void write_qdq(ModelEditor& editor, const Plan& plan, const Grids& grids) {
  QdqWriter(editor, plan, grids).run();
}

}  // namespace tilery::quantize
