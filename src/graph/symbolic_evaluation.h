#pragma once

#include "graph/builder.h"
#include "loop/ir.h"

namespace tilery::graph {

// Runs a small, unscheduled function on inputs with known elements, which may be expressions of dimensions.
// Checks that depend on dimensions become assertions. Gives up on anything but tensor expressions, and where
// the position of a load depends on a dimension.
std::optional<Values> evaluate_symbolically(Builder& builder, const loop::Function& function,
                                            const Values& inputs);

// The host program's registers are 64-bit integers; any other arithmetic needs a kernel.
bool host_can_compute(const Expr& size);

}  // namespace tilery::graph
