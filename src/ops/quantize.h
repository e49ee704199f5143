// Linear quantisation, as compositions. Scales and zero points must broadcast against what they apply to, and
// a zero point that is not defined is 0.
#pragma once

#include "ops/storage.h"

namespace tilery::ops {

// Repeats each element `block` times along `axis`, up to a length of `extent`.
Value repeat_blocks(graph::Builder& g, const Value& x, int axis, int64_t block, const Expr& extent);

// x - zero_point, computed in `type`.
Value centered(graph::Builder& g, const Value& x, const Value& zero_point, DType type);

// (x - zero_point) * scale, of type `to`.
Value dequantize(graph::Builder& g, const Value& x, const Value& scale, const Value& zero_point, DType to);

// The value of type `to` that is nearest to steps + zero_point. Integers always saturate.
Value quantize(graph::Builder& g, const Value& steps, const Value& zero_point, DType to,
               Narrowing narrowing = {});

}  // namespace tilery::ops
