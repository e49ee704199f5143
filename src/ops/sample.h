// Operators that read an image, [batch, channels, spatial...], between its pixels.
#pragma once

#include "ops/resize.h"
#include "ops/window.h"

namespace tilery::ops {

struct GridSample {
  enum class Outside { Zeros, Border, Reflection };

  Interpolation interpolation = Interpolation::Linear;
  Outside outside = Outside::Zeros;
  // Whether -1 and 1 are the centres of the outer pixels, and not their outer edges.
  bool align_corners = false;
};

// The grid is [batch, result's spatial..., coordinates], with the last axis's coordinate first.
Value grid_sample(graph::Builder& g, const Value& image, const Value& grid, GridSample how);
// The grid that the matrices [batch, n, n + 1] map an image of these n spatial sizes to.
Value affine_grid(graph::Builder& g, const Value& matrices, const Shape& sizes, bool align_corners);

// What a deformable convolution's taps see, as [batch, channels, taps, windows...] in the working type. The
// offsets are [batch, groups × taps × spatial rank, windows...], and the optional mask lacks the last factor.
Value deformed_taps(graph::Builder& g, const Value& image, const Value& offsets, const Value& mask,
                    const Window& window, int64_t groups);

}  // namespace tilery::ops
