// Who uses what in a graph, for work on sets of its nodes.
#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace tilery::graph {

// Positions in Graph::nodes, in increasing order.
using NodeSet = std::vector<int>;

bool overlap(const NodeSet& a, const NodeSet& b);
NodeSet united(const NodeSet& a, const NodeSet& b);
NodeSet without(const NodeSet& a, const NodeSet& b);

// What crosses the edge of a set of nodes, each once, in the order of the nodes.
struct Border {
  Values inputs;
  Values outputs;
};

// The graph must not change while this is used.
class Dataflow {
 public:
  // Reads the graph's outputs.
  static constexpr int kCaller = INT32_MAX;

  explicit Dataflow(const Graph& graph);

  const Graph& graph() const { return graph_; }
  int size() const { return static_cast<int>(graph_.nodes.size()); }
  const Node& node(int position) const { return *graph_.nodes[position]; }
  NodeSet set_of(std::span<const Node* const> nodes) const;
  // Of any of the node's results.
  const NodeSet& readers_of(int position) const { return readers_[position]; }

  Border border_of(const NodeSet& nodes) const;
  // Whether only the last is read from outside. Disjoint sets of that kind never form a cycle.
  bool has_one_exit(const NodeSet& nodes) const;
  // The fewest parts that have one exit each.
  std::vector<NodeSet> split_by_exits(const NodeSet& nodes) const;

 private:
  const Graph& graph_;
  std::unordered_map<const Node*, int> positions_;
  std::vector<NodeSet> readers_;
};

}  // namespace tilery::graph
