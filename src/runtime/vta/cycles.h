// The cycle model: the rates of the Chisel design, and one bus that all transfers share.
#pragma once

#include <span>
#include <vector>

#include "runtime/vta/counters.h"
#include "runtime/vta/isa.h"

namespace tilery::runtime::vta {

inline constexpr int64_t kCyclesToStart = 6;  // a GEMM or an ALU instruction
inline constexpr int64_t kCyclesPerRow = 8;   // the latency of DMA

// For which its module is busy, if it need not wait for the bus.
int64_t cycles_of(const Instruction& instruction, const Config& config);

// The cycles in which an instruction runs.
struct Interval {
  int64_t start = 0;
  int64_t end = 0;
};

// Each instruction starts when its module is free, its tokens have come and, if it moves data, the bus is
// free. Throws InvalidModel if they deadlock.
std::vector<Interval> timeline_of(std::span<const Instruction> instructions, const Config& config);

// No counter depends on data, so this runs nothing.
Counters counters_of(std::span<const Instruction> instructions, const Config& config);

// Of GEMM: its multiplications and additions.
inline int64_t operations_per_step(const Config& config) {
  return 2 * config.batch() * config.block() * config.block();
}

double seconds_of(int64_t cycles, const Config& config);

}  // namespace tilery::runtime::vta
