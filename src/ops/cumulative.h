#pragma once

#include "ops/common.h"

namespace tilery::ops {

struct Cumulative {
  bool multiplies = false;
  bool exclusive = false;  // leaves each element out of its own result
  bool reverse = false;
};

// The running sum or product along an axis.
Value accumulate(graph::Builder& g, const Value& x, int axis, Cumulative how);

}  // namespace tilery::ops
