// Ranks the ways to cut a kernel into pieces that fit VTA's buffers.
#pragma once

#include <optional>
#include <vector>

#include "runtime/vta/isa.h"
#include "target/gpu_target.h"

namespace tilery::vta {

// A kernel, counted in tiles. Its axes are those of the result, and then those that it sums along.
struct Workload {
  // A tensor that is loaded.
  struct Operand {
    runtime::vta::Memory memory;
    std::vector<int64_t> shape;
    std::vector<std::vector<int64_t>> strides;  // for each dimension, how it moves with each axis
    bool is_padded = false;
  };

  std::vector<int64_t> extents;
  size_t result_rank;
  bool has_gemm;
  int64_t result_copies;   // in the accumulator, besides the operands
  int64_t alu_cycles = 0;  // for each tile of the result
  int64_t alu_instructions = 0;
  std::vector<Operand> operands;
};

struct Tiling {
  std::vector<int64_t> sizes;           // of a piece, along each axis
  std::optional<size_t> threaded_axis;  // along which two virtual threads take neighbouring pieces
  double cycles = 0;                    // an estimate
};

// The best first. Empty if not even single tiles fit.
std::vector<Tiling> rank_tilings(const Workload& workload, const target::VtaTarget& target);

}  // namespace tilery::vta
