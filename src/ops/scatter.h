// Reading and writing at positions that a tensor lists. They are checked as Gather's are.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

// The last axis of `indices` holds a position along the axes of `data` that follow the batch axes.
Value gather_nd(graph::Builder& g, const Value& data, const Value& indices, int batch_rank);

// How an update meets the element that is already there. Without one it replaces it, and the last wins.
using Merge = std::optional<expr::Op>;

// A copy of `data`, updated where gather_nd or GatherElements would read.
Value scatter_nd(graph::Builder& g, const Value& data, const Value& indices, const Value& updates,
                 Merge merge);
Value scatter_elements(graph::Builder& g, const Value& data, const Value& indices, const Value& updates,
                       int axis, Merge merge);

// The positions of the elements that are not zero, in row-major order, as int64 [rank, count].
Value nonzero(graph::Builder& g, const Value& x);

}  // namespace tilery::ops
