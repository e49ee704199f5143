// Rounds a product's constants.
#pragma once

#include "quantize/layers.h"

namespace tilery::quantize {

// In both, there is one scale, or one for each channel.
std::vector<int8_t> weight_steps(const Product& product, const std::vector<float>& scales);
std::vector<int32_t> bias_steps(const Product& product, const std::vector<float>& scales);

// What rounding adds to each weight.
std::vector<float> rounding_errors(const Product& product, const std::vector<float>& scales);

}  // namespace tilery::quantize
