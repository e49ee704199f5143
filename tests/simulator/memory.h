#pragma once

#include <memory>

#include "simulator/ptx.h"

namespace tilery::simulator {

// The memory that one device's kernels can reach. All of it starts as NaNs.
class GlobalMemory {
 public:
  // The host can read through the address only if it is pinned.
  void* allocate(size_t bytes, bool is_pinned);
  // Returns false unless `allocate` gave that address, for that kind of memory.
  bool release(void* address, bool is_pinned);

  bool holds(uint64_t address) const;
  // Faults unless one allocation has all the bytes.
  std::byte* find(uint64_t address, size_t bytes) const;
  size_t used_bytes() const { return used_bytes_; }
  size_t allocation_count() const { return allocations_.size(); }

 private:
  struct Allocation {
    std::shared_ptr<std::byte> contents;
    size_t bytes;
    bool is_pinned;
  };

  std::map<uint64_t, Allocation, std::greater<>> allocations_;
  size_t used_bytes_ = 0;
};

// One block's. It faults when two threads use a byte, and one writes it, with no barrier between.
class SharedMemory {
 public:
  explicit SharedMemory(const Kernel& kernel);

  std::byte* find(uint64_t address, size_t bytes, int thread, bool writes);
  void pass_barrier() { ++period_; }

 private:
  static constexpr int16_t kNobody = -1;
  static constexpr int16_t kSeveral = -2;

  struct Use {
    uint32_t period = 0;
    int16_t writer = kNobody;
    int16_t reader = kNobody;
  };

  const Kernel& kernel_;
  std::vector<std::byte> contents_;
  std::vector<Use> uses_;
  uint32_t period_ = 0;
};

}  // namespace tilery::simulator
