#include "onnx/node_order.h"

#include <algorithm>
#include <unordered_map>

#include "support/error.h"

namespace tilery::onnx {
namespace {

// Null for inputs and initializers.
using Producers = std::unordered_map<std::string_view, const NodeProto*>;

Producers find_producers(const GraphProto& graph) {
  Producers producers;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!producers.emplace(input.name, nullptr).second)
      throw invalid_model("two inputs are named '{}'", input.name);
  }
  for (const auto& [name, tensor] : graph.initializers) producers.emplace(name, nullptr);
  for (const NodeProto& node : graph.nodes) {
    for (std::string_view output : node.outputs) {
      if (!output.empty() && !producers.emplace(output, &node).second) {
        throw invalid_model("{}: its output '{}' is defined elsewhere too", describe(node), output);
      }
    }
  }
  return producers;
}

// Its inputs, and then what its subgraphs use.
std::string_view dependency(const NodeProto& node, size_t i) {
  return i < node.inputs.size() ? node.inputs[i] : node.captures[i - node.inputs.size()];
}

// Depth first, with a stack of its own because a model can be very deep.
class Sorter {
 public:
  explicit Sorter(const Producers& producers) : producers_(producers) {}

  void visit(const NodeProto* root) {
    enter(root);
    while (!path_.empty()) {
      auto& [node, next_input] = path_.back();
      if (next_input == node->inputs.size() + node->captures.size()) {
        is_placed_[node] = true;
        order.push_back(node);
        path_.pop_back();
      } else if (std::string_view input = dependency(*node, next_input++); !input.empty()) {
        auto producer = producers_.find(input);
        if (producer == producers_.end())
          throw invalid_model("{}: its input '{}' is not defined", describe(*node), input);
        enter(producer->second);
      }
    }
  }

  std::vector<const NodeProto*> order;

 private:
  void enter(const NodeProto* node) {
    if (!node) return;
    auto [state, is_new] = is_placed_.emplace(node, false);
    if (is_new) {
      path_.emplace_back(node, 0);
    } else if (!state->second) {
      throw invalid_model("{}: it is part of a cycle", describe(*node));
    }
  }

  const Producers& producers_;
  std::unordered_map<const NodeProto*, bool> is_placed_;
  std::vector<std::pair<const NodeProto*, size_t>> path_;
};

}  // namespace

std::string_view name_of(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

std::string describe(const NodeProto& node) {
  return fmt::format("node '{}' ({})", name_of(node), node.op_type);
}

std::vector<const NodeProto*> needed_nodes(const GraphProto& graph,
                                           const std::vector<std::string_view>& wanted,
                                           bool sees_outer_names) {
  Producers producers = find_producers(graph);
  if (sees_outer_names) {
    for (const std::string_view name : wanted) producers.emplace(name, nullptr);
    for (const NodeProto& node : graph.nodes) {
      for (const std::string_view name : node.inputs) producers.emplace(name, nullptr);
      for (const std::string_view name : node.captures) producers.emplace(name, nullptr);
    }
  }
  Sorter needed(producers);
  for (std::string_view name : wanted) {
    if (!producers.contains(name)) throw invalid_model("the output '{}' is not defined", name);
    needed.visit(producers[name]);
  }

  // The file's order is the author's, and usually keeps few tensors alive at once.
  std::ranges::sort(needed.order);
  Sorter stable(producers);
  for (const NodeProto* node : needed.order) stable.visit(node);
  return std::move(stable.order);
}

}  // namespace tilery::onnx
