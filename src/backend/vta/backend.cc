#include "backend/vta/backend.h"

#include <algorithm>

#include "backend/vta/offload.h"
#include "backend/vta/operators.h"
#include "graph/control.h"
#include "support/lists.h"

namespace tilery::vta {

bool Backend::supports(const graph::Node& node) const {
  if (as_host_operator(node) || node.op.as<PackedConv>() || node.op.as<PackedSum>()) return true;
  const auto makes_instructions = [](const loop::Step& step) {
    const auto* pragma = std::get_if<loop::step::Pragma>(&step);
    return pragma && loop::Offloaded::named(pragma->name);
  };
  return node.op.schedule() && std::ranges::any_of(*node.op.schedule(), makes_instructions);
}

void Backend::offload(graph::Graph& graph,
                      const std::function<bool(const graph::Node&)>& is_elsewhere) const {
  for (const std::string& reason : vta::offload(graph, config_, is_elsewhere)) add_once(reasons_, reason);
}

}  // namespace tilery::vta
