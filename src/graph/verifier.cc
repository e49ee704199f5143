#include "graph/verifier.h"

#include <algorithm>
#include <unordered_set>

#include "support/error.h"

namespace tilery::graph {
namespace {

void verify_types(const Node& node) {
  std::vector<TensorType> expected;
  try {
    Assertions ignored;
    expected = node.op.infer(types_of(node.inputs), ignored);
  } catch (const Error& error) {
    throw internal_error("{} breaks its shape rule: {}", describe(node), error.what());
  }
  for (TensorType& type : expected) type.shape = canonical(std::move(type.shape));
  if (expected != types_of(node.results)) {
    throw internal_error("{} has other result types than its shape rule gives", describe(node));
  }
}

}  // namespace

void verify(const Graph& graph) {
  std::unordered_set<Value> defined;
  auto is_available = [&](const Value& value) {
    return value.defined() && (value.storage() || defined.contains(value));
  };

  for (const auto& [name, value] : graph.inputs) {
    if (value.producer() || value.storage() || !defined.insert(value).second) {
      throw internal_error("input '{}' is defined elsewhere too", name);
    }
  }
  for (const auto& node : graph.nodes) {
    if (!std::ranges::all_of(node->inputs, is_available)) {
      throw internal_error("{} uses a value that is not defined before it", describe(*node));
    }
    if (node->derives_weights && !std::ranges::all_of(node->inputs, &Value::is_weight)) {
      throw internal_error("{} derives weights from a value that is not a weight", describe(*node));
    }
    for (const Value& result : node->results) {
      if (result.producer() != node.get() || !defined.insert(result).second) {
        throw internal_error("{} has a result that is defined elsewhere", describe(*node));
      }
    }
    verify_types(*node);
    for (const Graph& region : node->regions) verify(region);
  }
  for (const auto& [name, value] : graph.outputs) {
    if (!is_available(value)) throw internal_error("output '{}' is not defined", name);
  }
}

}  // namespace tilery::graph
