#pragma once

#include <cstdint>

namespace tilery::target {

// All that schedule rules know about a CPU.
struct Hardware {
  int vector_bytes;
  int vector_registers;
  int spare_registers;        // that a tile must leave free, or LLVM spills
  int64_t l1_bytes;           // for data, per core
  int64_t l2_bytes;           // per core
  int cores;                  // to balance work for; the code runs on any number of threads
  int most_tile_rows = 12;    // that the integer registers can address
  int passes_per_vector = 1;  // 2 where the units are half as wide as the registers
  // If not zero, weights are packed in panels this wide whatever the tile, so that variants share them.
  int shared_panel_bytes = 0;
  bool multiplies_pairs = false;  // of int16, adding the two products
  bool operator==(const Hardware&) const = default;
};

}  // namespace tilery::target
