#pragma once

#include "runtime/vta/driver.h"

namespace tilery::runtime::vta {

// Some of the accelerator's DRAM.
struct Region {
  Address start = 0;
  int64_t bytes = 0;
};

// Owns a region.
class Allocation {
 public:
  // Takes over what the driver has allocated.
  Allocation(Driver& driver, const Region& region) : driver_(driver), base_(region.start), region_(region) {}
  // Throws InvalidInput if there is not enough. The alignment is a power of two.
  Allocation(Driver& driver, int64_t bytes, int64_t alignment);
  // With those contents.
  Allocation(Driver& driver, std::string_view contents);
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() { driver_.release(base_); }

  const Region& region() const { return region_; }

 private:
  Driver& driver_;
  Address base_;
  Region region_;
};

// With the barriers that the debug flags leave on.
void upload(Driver& driver, Address to, Bytes from);
void download(Driver& driver, std::span<std::byte> to, Address from);
void copy(Driver& driver, Address to, Address from, int64_t bytes);

}  // namespace tilery::runtime::vta
