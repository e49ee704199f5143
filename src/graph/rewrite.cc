#include "graph/rewrite.h"

#include "support/error.h"

namespace tilery::graph {

Rewriter::Rewriter(Graph& graph) : Builder(graph) {
  for (const auto& node : graph.nodes) count_uses(*node, +1);
  for (const NamedValue& output : graph.outputs) ++uses_[output.value];
}

bool Rewriter::has_one_use(const Value& value) const {
  auto found = uses_.find(value);
  return found != uses_.end() && found->second == 1;
}

void Rewriter::count_uses(const Node& node, int change) {
  for (const Value& input : node.inputs) uses_[input] += change;
}

void Rewriter::replace(const Values& old_values, const Values& new_values) {
  TILERY_ASSERT(types_of(old_values) == types_of(new_values));
  for (size_t i = 0; i < old_values.size(); ++i) {
    replacements_[old_values[i]] = new_values[i];
    int moved = std::exchange(uses_[old_values[i]], 0);
    uses_[new_values[i]] += moved;
  }
}

void Rewriter::update(Value& value) const {
  if (auto found = replacements_.find(value); found != replacements_.end()) value = found->second;
}

void rewrite(Graph& graph, const Rewriter::Rule& rule) {
  Rewriter rewriter(graph);
  for (std::unique_ptr<Node>& node : std::exchange(graph.nodes, {})) {
    for (Value& input : node->inputs) rewriter.update(input);
    rewriter.set_sources(node->sources);
    Values results = node->results;
    std::string place = describe(*node);
    size_t first_added = graph.nodes.size();

    try {
      std::optional<Values> replacement = rule(rewriter, *node);
      rewriter.count_uses(*node, -1);
      // A node that stays is appended afresh, because its new inputs may let it fold.
      if (!replacement) replacement = rewriter.append(std::move(node));
      if (*replacement != results) rewriter.replace(results, *replacement);
    } catch (const Error& error) {
      throw error.within(place);
    }
    for (size_t i = first_added; i < graph.nodes.size(); ++i) rewriter.count_uses(*graph.nodes[i], +1);
  }
  for (NamedValue& output : graph.outputs) rewriter.update(output.value);
}

}  // namespace tilery::graph
