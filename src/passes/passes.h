// The graph passes. Each has a file of its own, and takes time near-linear in the size of the graph.
#pragma once

#include "graph/backend.h"
#include "ops/integer.h"
#include "passes/devices.h"
#include "passes/group.h"

namespace tilery::passes {

// Removes the nodes that no output needs, and repeated assertions. Inputs stay: they are the model's
// interface.
void remove_dead_code(graph::Graph& graph);

// Keeps one of the nodes that apply the same operator to the same inputs.
void merge_duplicates(graph::Graph& graph);

// Local rewrites that leave every result exactly as it was, NaN, infinity and the sign of zero included.
void simplify(graph::Graph& graph);

struct IntegerOptions {
  ops::Ties ties = ops::Ties::ToEven;
  // See graph::Backend.
  DType factor_type = DType::Int8;
  bool uses_tables = false;
};

// Computes in integers what lies between Dequantize and Quantize nodes of bytes, wherever that is within one
// step of computing it in floats.
void use_integers(graph::Graph& graph, const IntegerOptions& options);

// Moves a finite per-channel scale or shift after a convolution, as batch normalisation leaves behind, into
// the convolution's weights and bias.
void fold_into_convolutions(graph::Graph& graph, const Pins& pins = {});

// Makes convolutions and pools channels-last where the back end wants it, and carries that layout through the
// nodes that follow, so that the transposes between them cancel.
void choose_layouts(graph::Graph& graph, const graph::Backend& backend);

// Makes one matrix product of those that project the same value into heads, as for queries, keys and values.
void merge_projections(graph::Graph& graph, const Pins& pins = {});

// Gives Winograd's algorithm to the channels-last convolutions that the back end has a tile for.
void use_winograd(graph::Graph& graph, const graph::Backend& backend);

// Copies each output that is an input, a weight or another output, so that every one has a kernel to write
// it.
void separate_outputs(graph::Graph& graph);

// Partitions the nodes into groups, in an order in which they can run. The limit on a group's nodes bounds
// the depth of a kernel's expressions, and the time to compile it. A fixed node joins only its like.
std::vector<Group> fuse(const graph::Graph& graph, const FixedNodes& fixed = {}, size_t most_nodes = 64);

// Gives each group its device. Those that are neither fixed nor heavy go where they need the fewest copies.
void place(std::vector<Group>& groups, const graph::Graph& graph, const Devices& devices,
           const FixedNodes& fixed);

// Joins kernels to their only consumers where the back end wants it, across the largest values first.
void chain(std::vector<Group>& groups, const graph::Graph& graph, const Devices& devices);

}  // namespace tilery::passes
