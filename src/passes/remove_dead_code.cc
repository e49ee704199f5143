#include <algorithm>
#include <unordered_set>

#include "graph/control.h"
#include "passes/passes.h"

namespace tilery::passes {

void remove_dead_code(graph::Graph& graph) {
  std::unordered_set<const graph::Node*> needed;
  for (const graph::NamedValue& output : graph.outputs) needed.insert(output.value.producer());
  for (size_t i = graph.nodes.size(); i-- > 0;) {
    // Any later shape, attribute or assertion may use a dimension.
    const graph::HostOperator* host = as_host_operator(*graph.nodes[i]);
    if (host && !host->defines.empty()) needed.insert(graph.nodes[i].get());
    if (!needed.contains(graph.nodes[i].get())) continue;
    for (const graph::Value& input : graph.nodes[i]->inputs) needed.insert(input.producer());
  }
  std::erase_if(graph.nodes, [&](const auto& node) { return !needed.contains(node.get()); });

  // The assertions of dead nodes stay, since the shapes of live ones may rest on them.
  std::unordered_set<graph::Expr> asserted;
  std::erase_if(graph.assertions,
                [&](const graph::Assertion& a) { return !asserted.insert(a.condition).second; });
}

}  // namespace tilery::passes
