#include "graph/graph.h"

#include "loop/builder.h"
#include "support/error.h"

namespace tilery::graph {

std::vector<TensorType> types_of(const Values& values) {
  std::vector<TensorType> types;
  types.reserve(values.size());
  for (const Value& value : values) types.push_back(value.type());
  return types;
}

std::string describe(const Node& node) {
  if (node.sources.empty()) return fmt::format("an unnamed {} node", node.op.name());
  return fmt::format("node '{}'", node.sources.front());
}

std::vector<Buffer> compute(loop::Builder& b, const Node& node, Buffers inputs) {
  std::vector<Buffer> results = node.op.compute(b, inputs, types_of(node.results));
  TILERY_ASSERT(results.size() == node.results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    TILERY_ASSERT(results[i].dtype() == node.results[i].dtype() &&
                  results[i].rank() == node.results[i].rank());
  }
  return results;
}

loop::Function function_of(const Node& node) {
  loop::Builder b{std::string(node.op.name())};
  std::vector<Buffer> inputs;
  inputs.reserve(node.inputs.size());
  for (const Value& input : node.inputs) inputs.push_back(b.input("input", input.dtype(), input.shape()));
  std::vector<Buffer> results = compute(b, node, inputs);
  return std::move(b).finish(results);
}

}  // namespace tilery::graph
