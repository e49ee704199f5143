#pragma once

#include <vector>

#include "runtime/vta/isa.h"

namespace tilery::vta {

// One tile of a copy.
struct Cell {
  static constexpr int64_t kZero = -1;  // in place of `dram`

  int64_t sram;
  int64_t dram;
};

// Two-dimensional transfers, with padding, that together copy those tiles and touch no others.
std::vector<runtime::vta::Transfer> cover(std::vector<Cell> cells, runtime::vta::Memory memory);

}  // namespace tilery::vta
