#include <unordered_set>

#include "ops/elementwise.h"
#include "passes/passes.h"

namespace tilery::passes {

void separate_outputs(graph::Graph& graph) {
  graph::Builder g(graph);
  std::unordered_set<graph::Value> taken;
  for (auto& [name, value] : graph.outputs) {
    if (value.producer() && !value.is_weight() && taken.insert(value).second) continue;
    g.set_sources({name});
    value = g.add_unfolded(ops::kCopy, {value});
  }
}

}  // namespace tilery::passes
