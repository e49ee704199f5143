#include "passes/passes.h"
#include "support/error.h"

namespace tilery::passes {

void check_support(const graph::Graph& graph, const graph::Backend& backend) {
  for (const auto& node : graph.nodes) {
    // Derived weights are computed on the host, whatever the target.
    if (!node->derives_weights && !backend.supports(*node)) {
      throw unsupported("{}: the {} back end cannot run this {}", graph::describe(*node), backend.name(),
                        node->op.name());
    }
    for (const graph::Graph& region : node->regions) check_support(region, backend);
  }
}

}  // namespace tilery::passes
