#pragma once

#include <optional>

#include "graph/dataflow.h"

namespace tilery::tune {

struct Piece {
  graph::NodeSet nodes;
  double cost;  // infinite if it cannot be used
};

// The positions of the pieces, in sets that share no node with one another.
std::vector<std::vector<size_t>> independent_parts(std::span<const Piece> pieces);

// The positions of the cheapest disjoint pieces that hold every node of any piece. Empty if there are none,
// or if the search needs more than that many states.
std::optional<std::vector<size_t>> cheapest_cover(std::span<const Piece> pieces,
                                                  size_t most_states = 500'000);

}  // namespace tilery::tune
