// What can be done with a node before the model runs. It all follows from the operator's reference
// computation, so folding cannot disagree with a kernel.
#pragma once

#include "graph/builder.h"

namespace tilery::graph {

// The node's results, if they are cheap to find now: small constants are interpreted, a reshaped constant
// shares its bytes, and arithmetic on shapes gives Elements. Throws InvalidModel if a check in the operator
// fails.
std::optional<Values> fold(Builder& builder, const Node& node);

// Whether the node reads only weights, and storing its results takes no more room than storing those, unless
// the operator allows it.
bool can_derive_weights(const Node& node);

// Whether a constant of floats has no NaN and no infinity.
bool is_finite(const Value& constant);

}  // namespace tilery::graph
