#include "runtime/vta/simulator/dram.h"

#include <cstring>

#include "support/error.h"

namespace tilery::runtime::vta {
namespace {

constexpr int kJunk = 0xa5;
constexpr Address kEndOfAddresses = Address{1} << 32;

int64_t with_guard_page(int64_t bytes) { return (bytes + 2 * kPageBytes - 1) / kPageBytes * kPageBytes; }

}  // namespace

Address Dram::allocate(int64_t bytes) {
  if (bytes > kBytes) return 0;
  Address start = kPageBytes;
  for (const auto& [taken, allocation] : allocations_) {
    if (start + with_guard_page(bytes) <= taken) break;
    start = taken + with_guard_page(allocation.bytes);
  }
  if (start + bytes > kEndOfAddresses) return 0;
  std::unique_ptr<std::byte[]> memory(new (std::nothrow) std::byte[bytes]);
  if (!memory) return 0;
  std::memset(memory.get(), kJunk, bytes);
  allocations_.emplace(start, Allocation{std::move(memory), bytes});
  return start;
}

std::byte* Dram::at(Address start, int64_t bytes) {
  if (const auto after = allocations_.upper_bound(start); after != allocations_.begin()) {
    const auto& [base, allocation] = *std::prev(after);
    if (start + bytes <= base + allocation.bytes) return allocation.memory.get() + (start - base);
  }
  throw invalid_model("out of range: no allocation of DRAM holds the {} bytes at {:#x}", bytes, start);
}

}  // namespace tilery::runtime::vta
