#include "graph/dataflow.h"

#include <algorithm>
#include <unordered_set>

namespace tilery::graph {

bool overlap(const NodeSet& a, const NodeSet& b) {
  return std::ranges::any_of(a, [&](int node) { return std::ranges::binary_search(b, node); });
}

NodeSet united(const NodeSet& a, const NodeSet& b) {
  NodeSet both;
  std::ranges::set_union(a, b, std::back_inserter(both));
  return both;
}

NodeSet without(const NodeSet& a, const NodeSet& b) {
  NodeSet rest;
  std::ranges::set_difference(a, b, std::back_inserter(rest));
  return rest;
}

Dataflow::Dataflow(const Graph& graph) : graph_(graph), readers_(graph.nodes.size()) {
  const auto read = [&](const Value& value, int reader) {
    if (!value.producer()) return;
    NodeSet& readers = readers_[positions_.at(value.producer())];
    if (readers.empty() || readers.back() != reader) readers.push_back(reader);
  };
  for (int i = 0; i < size(); ++i) {
    positions_[&node(i)] = i;
    for (const Value& input : node(i).inputs) read(input, i);
  }
  for (const NamedValue& output : graph.outputs) read(output.value, kCaller);
}

NodeSet Dataflow::set_of(std::span<const Node* const> nodes) const {
  NodeSet set;
  for (const Node* member : nodes) set.push_back(positions_.at(member));
  std::ranges::sort(set);
  set.erase(std::unique(set.begin(), set.end()), set.end());
  return set;
}

Border Dataflow::border_of(const NodeSet& nodes) const {
  Border border;
  std::unordered_set<Value> known;
  for (const int i : nodes) {
    for (const Value& input : node(i).inputs) {
      if (known.insert(input).second) border.inputs.push_back(input);
    }
    const Values& results = node(i).results;
    known.insert(results.begin(), results.end());
    if (!std::ranges::includes(nodes, readers_[i]))
      border.outputs.insert(border.outputs.end(), results.begin(), results.end());
  }
  return border;
}

bool Dataflow::has_one_exit(const NodeSet& nodes) const {
  return std::all_of(nodes.begin(), nodes.end() - 1,
                     [&](int i) { return std::ranges::includes(nodes, readers_[i]); });
}

std::vector<NodeSet> Dataflow::split_by_exits(const NodeSet& nodes) const {
  std::vector<NodeSet> parts;
  for (auto i = nodes.rbegin(); i != nodes.rend(); ++i) {
    const auto holder = std::ranges::find_if(
        parts, [&](const NodeSet& part) { return std::ranges::includes(part, readers_[*i]); });
    NodeSet& part = holder == parts.end() ? parts.emplace_back() : *holder;
    part.insert(part.begin(), *i);
  }
  return parts;
}

}  // namespace tilery::graph
