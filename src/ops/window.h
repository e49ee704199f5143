// The geometry that convolutions and pools share.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

// How a window slides along one spatial axis. Only the padding may be symbolic.
struct Slide {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Expr pad_before = 0;
  Expr pad_after = 0;

  // From the first tap to the last.
  int64_t reach() const { return (size - 1) * dilation + 1; }
  bool operator==(const Slide&) const = default;
};

// Pads so that there are ceil(extent / stride) windows. An odd element goes before or after.
Slide with_same_padding(Slide slide, const Expr& extent, bool odd_goes_before);

// A window over [batch, channels, spatial...], or over [batch, spatial..., channels].
struct Window {
  std::vector<Slide> slides;
  // Keeps a last window that overhangs the padding, provided that it starts before the padding at the end.
  bool ceil_mode = false;
  bool channels_last = false;

  Shape sizes() const;
  std::string attributes() const;
  bool operator==(const Window&) const = default;

  // These three take apart and put together shapes and indices alike. `channels` may be split in two axes.
  const Expr& channel_of(const std::vector<Expr>& list) const {
    return channels_last ? list.back() : list[1];
  }
  std::vector<Expr> spatial_of(const std::vector<Expr>& list) const;
  std::vector<Expr> arrange(const Expr& batch, const std::vector<Expr>& channels,
                            const std::vector<Expr>& spatial) const;

  // The number of windows along each spatial axis of the input.
  Shape count(const Shape& input, Assertions& assertions) const;
  // A stage with `fill` around the input, as far as the windows of `result` reach; or the input, if that is
  // enough.
  Buffer padded(loop::Builder& b, const Buffer& input, const Shape& result, const Expr& fill) const;
  // The position in the padded input of one tap of one window.
  Indices position(const Indices& window, const Indices& tap) const;
};

}  // namespace tilery::ops
