#pragma once

#include "graph/graph.h"

namespace tilery::graph {

// Throws an internal error unless values are defined once and before their uses, results have the types that
// the shape rules give, and derived weights read only weights.
void verify(const Graph& graph);

}  // namespace tilery::graph
