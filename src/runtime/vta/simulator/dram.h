#pragma once

#include <map>
#include <memory>

#include "runtime/vta/driver.h"

namespace tilery::runtime::vta {

// The simulator's main memory. New memory holds junk, and an unused page follows each allocation.
class Dram {
 public:
  static constexpr int64_t kBytes = 1 << 30;

  // Zero if there is not enough.
  Address allocate(int64_t bytes);
  void release(Address start) { allocations_.erase(start); }
  // Throws InvalidModel unless one allocation holds them all.
  std::byte* at(Address start, int64_t bytes);

 private:
  struct Allocation {
    std::unique_ptr<std::byte[]> memory;
    int64_t bytes;
  };

  std::map<Address, Allocation> allocations_;
};

}  // namespace tilery::runtime::vta
