#include "quantize/scales.h"

#include "support/error.h"

namespace tilery::quantize {

Scales parse_scales(std::string_view name) {
  if (name == "per-channel") return Scales::PerChannel;
  if (name == "per-tensor") return Scales::PerTensor;
  if (name == "power-of-two") return Scales::PowerOfTwo;
  throw invalid_input("scales are 'per-channel', 'per-tensor' or 'power-of-two', not '{}'", name);
}

}  // namespace tilery::quantize
