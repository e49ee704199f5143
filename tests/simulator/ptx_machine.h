#pragma once

#include <span>

#include "simulator/memory.h"

namespace tilery::simulator {

// Runs the blocks one after another. Throws a Fault that names the instruction.
void run_grid(const Kernel& kernel, int64_t blocks, int threads, std::span<const uint64_t> arguments,
              const GlobalMemory& memory);

}  // namespace tilery::simulator
