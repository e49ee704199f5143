#include "quantize/correct_biases.h"

#include <numeric>

#include "quantize/probe.h"
#include "quantize/weights.h"

namespace tilery::quantize {
namespace {

// Adds a node like the layer's, whose weights are their rounding errors. Returns its output.
std::string add_error_node(ModelEditor& editor, const Layer& layer, const std::vector<float>& scales) {
  const std::vector<float> errors = rounding_errors(*layer.product, scales);
  ModelEditor::Node node = editor.producer_of(layer.node->outputs[0]);
  node.inputs = {node.inputs[0],
                 editor.add_constant("weight_errors", DType::Float32, layer.product->weights.shape,
                                     std::as_bytes(std::span(errors)))};
  std::string output = editor.fresh_name("errors");
  node.outputs = {output};
  node.remove_attribute("alpha");
  editor.add_node(std::move(node));
  return output;
}

class ChannelMeans {
 public:
  explicit ChannelMeans(Layer& layer) : layer_(layer), sums_(layer.product->channels()) {}

  void add(const runtime::Tensor& result) {
    const std::span<const float> numbers = floats_of(result);
    if (numbers.empty()) return;
    const size_t run = layer_.node->op_type == "Conv" ? numbers.size() / result.shape()[0] / sums_.size() : 1;
    for (auto next = numbers.begin(); next != numbers.end(); count_ += run) {
      for (double& sum : sums_) {
        sum = std::accumulate(next, next + run, sum);
        next += run;
      }
    }
  }

  void subtract_from_bias() const {
    for (size_t channel = 0; count_ > 0 && channel < sums_.size(); ++channel)
      layer_.product->bias[channel] -= static_cast<float>(sums_[channel] / static_cast<double>(count_));
  }

 private:
  Layer& layer_;
  std::vector<double> sums_;
  size_t count_ = 0;
};

}  // namespace

void correct_biases(Plan& plan, const Grids& grids, ModelEditor scratch, const Samples& samples,
                    const std::function<void(size_t)>& on_sample) {
  std::vector<std::string> tensors;
  std::vector<ChannelMeans> means;
  for (size_t i = 0; i < plan.layers.size(); ++i) {
    Layer& layer = plan.layers[i];
    if (grids.weights[i].empty() || layer.product->bias.empty()) continue;
    tensors.push_back(add_error_node(scratch, layer, grids.weights[i]));
    means.emplace_back(layer);
  }
  if (tensors.empty()) return;
  const Probe probe({{bytes_of(scratch.encode())}}, tensors, samples);
  for (size_t sample = 0; sample < samples.count(); ++sample) {
    on_sample(sample);
    const std::vector<runtime::Tensor> results = probe.run(sample);
    for (size_t i = 0; i < means.size(); ++i) means[i].add(results[i]);
  }
  for (const ChannelMeans& mean : means) mean.subtract_from_bias();
}

}  // namespace tilery::quantize
