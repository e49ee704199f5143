#pragma once

#include <functional>
#include <unordered_map>

#include "graph/builder.h"

namespace tilery::graph {

// The builder that a rule makes its replacement with.
class Rewriter : public Builder {
 public:
  // Gives values to stand for the node's results, of the same types, or nothing to keep the node.
  using Rule = std::function<std::optional<Values>(Rewriter&, const Node&)>;

  // Counts the graph's outputs too. Uses by nodes that have become dead may still be counted.
  bool has_one_use(const Value& value) const;

 private:
  friend void rewrite(Graph& graph, const Rule& rule);
  explicit Rewriter(Graph& graph);

  void count_uses(const Node& node, int change);
  void replace(const Values& old_values, const Values& new_values);
  void update(Value& value) const;

  std::unordered_map<Value, int> uses_;
  std::unordered_map<Value, Value> replacements_;
};

// One sweep, in linear time. The rule sees each node once, after its inputs were rewritten, and does not see
// the nodes that it adds. Nodes that become dead stay in the graph.
void rewrite(Graph& graph, const Rewriter::Rule& rule);

}  // namespace tilery::graph
