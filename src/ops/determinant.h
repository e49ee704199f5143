#pragma once

#include "ops/common.h"

namespace tilery::ops {

// Of each matrix in [batch..., n, n].
Value determinant(graph::Builder& g, const Value& x);

}  // namespace tilery::ops
