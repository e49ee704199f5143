#include "passes/group.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "graph/elements.h"
#include "loop/builder.h"
#include "support/lists.h"

namespace tilery::passes {
namespace {

using graph::Buffer;
using graph::Structure;
using graph::Value;

constexpr size_t kMostOperatorsInName = 4;

bool only_moves_data(const graph::Node* node) {
  return node->op.structure() == Structure::View || node->op.structure() == Structure::Reshape;
}

}  // namespace

std::string name_of(const Group& group) {
  // The name starts at the first node that does the real work, if one does.
  auto first = std::ranges::find_if(group.nodes, [](const graph::Node* node) {
    return !only_moves_data(node) && node->op.structure() != Structure::Map;
  });
  if (first == group.nodes.end()) first = group.nodes.begin();

  std::vector<std::string> names;
  for (; first != group.nodes.end() && names.size() < kMostOperatorsInName; ++first)
    add_once(names, std::string((*first)->op.name()));
  return fmt::to_string(fmt::join(names, "_"));
}

std::vector<std::string> sources_of(const Group& group) {
  std::vector<std::string> sources;
  for (const graph::Node* node : group.nodes) add_each_once(sources, node->sources);
  return sources;
}

loop::Function to_function(const Group& group) {
  loop::Builder b(name_of(group));
  std::unordered_map<Value, Buffer> buffers;
  for (const Value& input : group.inputs) buffers[input] = b.input("input", input.dtype(), input.shape());

  auto buffers_of = [&](const graph::Values& values) {
    std::vector<Buffer> list;
    for (const Value& value : values) {
      Buffer& buffer = buffers[value];
      if (!buffer.defined()) {
        buffer = b.compute("constant", value.shape(),
                           [&](const expr::Indices&) { return graph::as_single_constant(value).value(); });
      }
      list.push_back(buffer);
    }
    return list;
  };

  for (const graph::Node* node : group.nodes) {
    b.set_origin(graph::describe(*node));
    std::vector<Buffer> results = graph::compute(b, *node, buffers_of(node->inputs));
    for (size_t i = 0; i < results.size(); ++i) buffers[node->results[i]] = results[i];
  }
  std::vector<Buffer> outputs = buffers_of(group.outputs);
  return std::move(b).finish(outputs);
}

std::string to_string(const std::vector<Group>& groups) {
  constexpr std::array kKinds{"kernel", "weight", "alias", "host"};
  std::string text;
  for (const Group& group : groups) {
    std::vector<std::string_view> operators;
    operators.reserve(group.nodes.size());
    for (const graph::Node* node : group.nodes) operators.push_back(node->op.name());
    std::vector<std::string> sources = sources_of(group);
    const bool is_elsewhere = group.kind == Group::Kind::Kernel && group.device != runtime::VirtualDevice();
    text += fmt::format("{} {}{}{}{:?}\n", kKinds.at(static_cast<size_t>(group.kind)),
                        fmt::join(operators, " "), is_elsewhere ? " on " + to_string(group.device) : "",
                        sources.empty() ? "" : "  # ", fmt::join(sources, ", "));
    for (const std::vector<Group>& region : group.regions) text += "{\n" + to_string(region) + "}\n";
  }
  return text;
}

bool any_kernel(const std::vector<Group>& groups, bool (*test)(const Group&)) {
  return std::ranges::any_of(groups, [&](const Group& group) {
    return (group.kind == Group::Kind::Kernel && test(group)) ||
           std::ranges::any_of(group.regions, [&](const auto& region) { return any_kernel(region, test); });
  });
}

}  // namespace tilery::passes
