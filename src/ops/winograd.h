// Winograd's convolution. A tile of m outputs of a window of r taps takes m + r - 1 multiplications instead
// of m × r, along each axis, between a linear transform of the inputs and another of the products.
#pragma once

#include "ops/window.h"

namespace tilery::ops {

// (input, weights from `winograd_weights`, optional bias). It gives what Conv does, up to rounding, except
// that a NaN or infinity in the input may turn all the outputs of the tiles that read it into NaN.
struct WinogradConv {
  static constexpr std::string_view name = "winograd_conv";
  static constexpr Structure structure = Structure::Contraction;

  Window window;              // channels-last, with neither stride nor dilation
  std::vector<int64_t> tile;  // outputs along each axis, from `winograd_tiles`

  std::string attributes() const;
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const WinogradConv&) const = default;
};

// The sizes of tile that are accurate enough in float32. A tile of 1 leaves that axis as it is.
std::vector<int64_t> winograd_tiles(const Slide& slide);

// From Conv's weights to [points along each axis..., inputs, outputs]. Computed in float64 and rounded once.
Value winograd_weights(graph::Builder& g, const Value& weights, const WinogradConv& conv);

}  // namespace tilery::ops
