#include "quantize/plan.h"

#include <algorithm>

#include "onnx/node_order.h"
#include "support/lists.h"
#include "support/suggest.h"

namespace tilery::quantize {
namespace {

void expect_layers(const FloatModel& model, const std::vector<std::string>& names) {
  std::vector<std::string> layers;
  for (const NodeProto* node : model.nodes()) {
    if (is_one_of(*node, {"Add", "Conv", "Gemm", "MatMul"})) layers.emplace_back(onnx::name_of(*node));
  }
  for (const std::string& name : names) {
    if (!has(layers, name)) {
      throw invalid_input("the model has no Conv, Gemm, MatMul or Add named '{}' to keep in floats{}", name,
                          suggestion(name, layers));
    }
  }
}

// Its results hold only elements of its first input, or limits.
bool keeps_scale(const FloatModel& model, const NodeProto& node) {
  return is_clamp(model, node) || (is_one_of(node, {"Dropout"}) && input_of(node, 2).empty()) ||
         is_one_of(node, {"Flatten", "GlobalMaxPool", "Identity", "MaxPool", "ReduceMax", "Reshape", "Slice",
                          "Split", "Squeeze", "Transpose", "Unsqueeze"});
}

class Planner {
 public:
  Planner(const FloatModel& model, const std::vector<std::string>& keep_float)
      : model_(model), keep_float_(keep_float) {}

  Plan run() && {
    for (const NodeProto* node : model_.nodes()) {
      if (std::optional<Layer> layer = layer_at(model_, *node)) {
        add(std::move(*layer));
      } else if (is_on_grid(input_of(*node, 0)) && keeps_scale(model_, *node)) {
        const size_t results = node->op_type == "Split" ? node->outputs.size() : 1;
        for (size_t i = 0; i < results; ++i) carried_from_[node->outputs[i]] = node->inputs[0];
        carried_from_.erase("");
      }
    }
    return std::move(plan_);
  }

 private:
  bool is_on_grid(std::string_view tensor) const {
    const auto found = plan_.activations.find(tensor);
    return found == plan_.activations.end() ? carried_from_.contains(tensor) : !found->second.is_entry;
  }

  // The name of its bias's Add counts too.
  bool is_kept(const Layer& layer) const {
    const auto is_named = [&](const NodeProto* node) {
      return node && has(keep_float_, onnx::name_of(*node));
    };
    return is_named(layer.node) || (layer.product && (is_named(layer.product->bias_node) ||
                                                      std::ranges::any_of(layer.product->folded, is_named)));
  }

  void add(Layer layer) {
    // A sum of two floats would gain nothing.
    if (!layer.product && !is_on_grid(layer.operands[0]) && !is_on_grid(layer.operands[1])) return;
    layer.is_quantized = !is_kept(layer);
    if (layer.is_quantized) {
      for (const std::string_view operand : layer.operands) add_operand(operand);
      add_source(layer.result, /*is_entry=*/false);
    }
    plan_.layers.push_back(std::move(layer));
  }

  void add_source(std::string_view tensor, bool is_entry) {
    plan_.activations[tensor] = {tensor, plan_.sources.size(), is_entry};
    plan_.sources.push_back({tensor});
  }

  // Every tensor on the way from its source is quantised too, so that several readers can share it.
  void add_operand(std::string_view tensor) {
    std::vector<std::string_view> way;
    for (; !plan_.activations.contains(tensor) && carried_from_.contains(tensor);
         tensor = carried_from_[tensor])
      way.push_back(tensor);
    if (!plan_.activations.contains(tensor)) add_source(tensor, /*is_entry=*/true);
    const size_t source = plan_.source_of(tensor);
    for (const std::string_view carried : way) plan_.activations[carried] = {carried, source};
    plan_.sources[source].may_clip = !model_.is_output(plan_.sources[source].tensor);
  }

  const FloatModel& model_;
  const std::vector<std::string>& keep_float_;
  std::unordered_map<std::string_view, std::string_view> carried_from_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const FloatModel& model, const std::vector<std::string>& keep_float) {
  expect_layers(model, keep_float);
  Plan plan = Planner(model, keep_float).run();
  if (plan.layers.empty()) {
    throw invalid_input(
        "there is nothing to quantise: the model's main graph has no Conv, Gemm or MatMul with constant "
        "float32 weights");
  }
  if (plan.sources.empty())
    throw invalid_input("there is nothing to quantise: every layer is kept in floats");
  return plan;
}

}  // namespace tilery::quantize
