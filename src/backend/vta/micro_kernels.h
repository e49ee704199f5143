#pragma once

#include <vector>

#include "runtime/vta/isa.h"

namespace tilery::vta {

// What one GEMM or ALU instruction runs.
struct MicroKernel {
  runtime::vta::Loop outer{.extent = 1};
  runtime::vta::Loop inner{.extent = 1};
  std::vector<runtime::vta::MicroOp> ops;
};

// The steps of a nest, in some order, as few instructions and then as few micro-operations as it finds. No
// micro-operation writes where one of the two before it does, which the hardware's pipeline forbids.
std::vector<MicroKernel> fold(const runtime::vta::MicroOp& first, std::vector<runtime::vta::Loop> loops,
                              const runtime::vta::Config& config);

}  // namespace tilery::vta
