#pragma once

#include <cstdint>

namespace tilery::target {

// All that schedule rules know about a CPU.
struct Hardware {
  int vector_bytes;
  int vector_registers;
  int spare_registers;  // that a tile must leave free, or LLVM spills
  int64_t l1_bytes;     // for data, per core
  int64_t l2_bytes;     // per core
  int cores;            // to balance work for; the code runs on any number of threads
  bool operator==(const Hardware&) const = default;
};

}  // namespace tilery::target
