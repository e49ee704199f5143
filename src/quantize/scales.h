#pragma once

#include <string_view>

namespace tilery::quantize {

enum class Scales {
  PerChannel,  // of weights; activations have one scale, and a zero point
  PerTensor,
  PowerOfTwo,  // for each tensor, with no zero points, so that requantising is a shift
};

// "per-channel", "per-tensor" or "power-of-two"
Scales parse_scales(std::string_view name);

}  // namespace tilery::quantize
