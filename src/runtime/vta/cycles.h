// The cycle model: the rates of the Chisel design, and one bus that all transfers share.
#pragma once

#include "runtime/vta/isa.h"

namespace tilery::runtime::vta {

inline constexpr int64_t kCyclesToStart = 6;  // a GEMM or an ALU instruction
inline constexpr int64_t kCyclesPerRow = 8;   // the latency of DMA

// For which its module is busy, if it need not wait for the bus.
int64_t cycles_of(const Instruction& instruction, const Config& config);

}  // namespace tilery::runtime::vta
