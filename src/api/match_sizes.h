#pragma once

#include "expr/traverse.h"
#include "graph/builder.h"

namespace tilery::api {

struct Parameter {
  std::string name;
  graph::TensorType type;
};

// Gives each dimension of the parameters the size that it has in the arguments. What must then hold of the
// sizes is checked now if it can be, and otherwise when the graph runs.
expr::Substitution match_sizes(graph::Builder& g, std::span<const Parameter> parameters,
                               const graph::Values& arguments);

}  // namespace tilery::api
