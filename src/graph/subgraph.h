// Copies and replaces sets of nodes.
#pragma once

#include <functional>

#include "graph/builder.h"
#include "graph/dataflow.h"

namespace tilery::graph {

// Given values for the inputs of a set's border, gives those for its outputs.
using Emitter = std::function<Values(Builder& g, const Values& inputs)>;

// The nodes as a graph of their own, with the weights that they read. `emit`, if given, takes their place.
// The first inputs carry one dimension each, as their length.
Graph extract(const Dataflow& flow, const NodeSet& nodes, const Emitter& emit = {});

struct Replacement {
  NodeSet nodes;
  Emitter emit;
};

// Adds copies of the nodes. They keep their sources, unless the builder has none.
Emitter copier_of(const Dataflow& flow, const NodeSet& nodes);

// The sets are disjoint, and form no cycle with each other or with the other nodes.
void replace(Graph& graph, std::span<const Replacement> replacements);

}  // namespace tilery::graph
