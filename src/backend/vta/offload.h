#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "runtime/vta/config.h"

namespace tilery::vta {

// Replaces requantised products, and the sums that follow them, by packed operators. Returns, for each
// quantised product that VTA cannot take, a sentence that says why.
std::vector<std::string> offload(graph::Graph& graph, const runtime::vta::Config& config,
                                 const std::function<bool(const graph::Node&)>& is_elsewhere);

}  // namespace tilery::vta
