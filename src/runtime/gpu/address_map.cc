#include "runtime/gpu/address_map.h"

#include <sys/mman.h>

#include <cstdint>

#include "support/error.h"

namespace tilery::runtime {

std::shared_ptr<std::byte> AddressMap::add(std::shared_ptr<void> buffer, size_t bytes) {
  // An empty tensor may lie at the very end, which must not be the start of another buffer.
  const size_t reserved = bytes + 1;
  void* range = mmap(nullptr, reserved, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (range == MAP_FAILED) return nullptr;

  const Entry entry{buffer.get(), bytes};
  std::shared_ptr<std::byte> start(static_cast<std::byte*>(range),
                                   [this, reserved, buffer = std::move(buffer)](std::byte* address) mutable {
                                     buffer.reset();
                                     const std::lock_guard lock(mutex_);
                                     entries_.erase(address);
                                     munmap(address, reserved);
                                   });
  const std::lock_guard lock(mutex_);
  entries_.emplace(start.get(), entry);
  return start;
}

AddressMap::Place AddressMap::find(const void* address, size_t bytes) const {
  if (!address && bytes == 0) return {};
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.lower_bound(static_cast<const std::byte*>(address));
      found != entries_.end()) {
    const auto& [start, entry] = *found;
    const size_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start);
    if (offset <= entry.bytes && bytes <= entry.bytes - offset) {
      return {entry.buffer, offset, entry.bytes - offset};
    }
  }
  throw invalid_input("{} bytes at {} are not in memory that Tilery allocated on this device", bytes,
                      address);
}

}  // namespace tilery::runtime
