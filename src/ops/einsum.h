#pragma once

#include "ops/common.h"

namespace tilery::ops {

// NumPy's einsum, as transposes and matrix products taken from left to right.
Value einsum(graph::Builder& g, std::string_view equation, const graph::Values& operands);

}  // namespace tilery::ops
