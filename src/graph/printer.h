#pragma once

#include "graph/graph.h"

namespace tilery::graph {

// Inputs print as %name, results as %0, %1, ..., constants as $0, $1, ..., and those of rank 0 as their
// value.
std::string to_string(const Graph& graph);

}  // namespace tilery::graph
