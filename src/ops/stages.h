// Stages that several reference computations use.
#pragma once

#include "loop/builder.h"
#include "ops/common.h"

namespace tilery::ops {

// A stage that converts `source`, or `source` itself if it has that type.
Buffer converted(loop::Builder& b, const Buffer& source, DType dtype);
Buffer widened(loop::Builder& b, const Buffer& source);  // to its working type

// Combines `element` over `axes` of `shape`. Those axes have size 1 in the result.
Buffer reduce_along(loop::Builder& b, std::string_view name, const Shape& shape, const Axes& axes,
                    loop::Combiner combiner, const loop::Builder::Element& element);
// `list` with `value` at each of `axes`.
std::vector<Expr> replaced(std::vector<Expr> list, const Axes& axes, const Expr& value);

}  // namespace tilery::ops
