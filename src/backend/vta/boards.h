// What not every design of VTA can do.
#pragma once

#include "runtime/vta/config.h"

namespace tilery::vta {

// Whether it multiplies in the ALU, and loads bytes into the accumulator.
inline bool has_extended_alu(const runtime::vta::Config& config) {
  return config.board == "sim" || config.board == "intelfocl";
}

inline bool computes_in_bytes(const runtime::vta::Config& config) {
  return config.log_input_width == 3 && config.log_weight_width == 3 && config.log_accumulator_width == 5;
}

}  // namespace tilery::vta
