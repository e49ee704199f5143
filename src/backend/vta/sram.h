// Where the tensors of a kernel lie in VTA's buffers.
#pragma once

#include "backend/vta/nest.h"
#include "loop/lower/storage.h"
#include "target/gpu_target.h"

namespace tilery::vta {

struct Allocation {
  // A loop of virtual threads around it, and how far apart their copies are.
  struct Threads {
    expr::Expr variable;
    int64_t stride;
  };

  runtime::vta::Memory memory;
  int64_t base;
  std::vector<Threads> threads;
  loop::Storage storage;
};

// What the ALU computes in place has the allocation of its first operand. Throws InvalidInput, with the need
// and the capacity, if a buffer is too small.
std::unordered_map<expr::Buffer, Allocation> allocate(loop::Function& function, const Memories& memories,
                                                      const target::VtaTarget& target);

}  // namespace tilery::vta
