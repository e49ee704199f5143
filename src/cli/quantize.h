#pragma once

#include "quantize/quantize.h"

namespace tilery::cli {

struct QuantizeCommand {
  std::string model;
  std::string calibration;
  std::string output;
  quantize::Options options;
};
void quantize_model(const QuantizeCommand& command);

}  // namespace tilery::cli
