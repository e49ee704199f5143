// From instructions that would be right if they ran one after another, to a program for three modules.
#pragma once

#include <vector>

#include "runtime/vta/program.h"
#include "target/gpu_target.h"

namespace tilery::vta {

// One thread's copy of one tensor in SRAM. No two overlap.
struct Slot {
  runtime::vta::Memory memory;
  int64_t base;

  auto operator<=>(const Slot&) const = default;
};

// An instruction that has no tokens yet, nor a place for its micro-operations.
struct Operation {
  runtime::vta::Instruction instruction;
  std::vector<Slot> slots;  // that it reads or writes
  int64_t buffer = 0;       // of a transfer: a position among the kernel's
  std::vector<runtime::vta::MicroOp> micro_ops;
};
using Operations = std::vector<Operation>;

// The threads take turns, each for as long as it stays on one module.
void interleave(std::vector<Operations> threads, Operations& out);

runtime::vta::Program assemble(const Operations& operations, const target::VtaTarget& target);

}  // namespace tilery::vta
