// The simulator's one hot loop, apart so that it alone is compiled for speed.
#pragma once

#include <span>

#include "runtime/vta/isa.h"

namespace tilery::runtime::vta {

struct GemmOperands {
  int32_t* sums;
  const int8_t* inputs;
  const int8_t* weights;
};

// Every index must be in range.
void multiply(const Computation& computation, std::span<const MicroOp> micro_ops, const Config& config,
              const GemmOperands& operands);

}  // namespace tilery::runtime::vta
