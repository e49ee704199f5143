// The reverse of sliding a window: each window spreads its taps over an image, and overlaps add up.
#pragma once

#include "ops/window.h"

namespace tilery::ops {

// From [batch, channels × taps of a block, blocks] to [batch, channels, image...]. The block's sizes may be
// symbolic, and replace those of the slides.
Value fold_blocks(graph::Builder& g, const Value& x, const std::vector<Slide>& slides, const Shape& block,
                  const Shape& image);

// The weights are [inputs, outputs per group, window...]. The result is [batch, outputs, image...], in the
// working type. Only the padding before the image counts: it is cropped off.
Value conv_transpose(graph::Builder& g, const Value& x, const Value& weights, const Window& window,
                     int64_t groups, const Shape& image);

}  // namespace tilery::ops
