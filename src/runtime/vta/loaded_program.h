#pragma once

#include "runtime/vta/memory.h"
#include "runtime/vta/program.h"

namespace tilery::runtime::vta {

// A program whose micro-operations are in DRAM. Each launch gives its transfers physical addresses.
class LoadedProgram {
 public:
  // Throws InvalidModel if a transfer names no buffer of the kernel.
  LoadedProgram(Driver& driver, Image image, int64_t buffer_count);

  // Each region reaches from a buffer's start to the end of its allocation.
  void launch(std::span<const Region> buffers) const;

 private:
  // What the transfers do with one buffer.
  struct Use {
    int64_t alignment = 1;
    int64_t bytes = 0;
    bool is_written = false;
  };

  void check_ranges(std::span<const Region> buffers) const;
  void run(std::span<const Region> buffers) const;
  const Region& region_of(size_t instruction, std::span<const Region> buffers) const;

  Driver& driver_;
  Config config_;
  Program program_;
  Allocation micro_ops_;
  std::vector<Use> uses_;
};

}  // namespace tilery::runtime::vta
