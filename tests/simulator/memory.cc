#include "simulator/memory.h"

#include <algorithm>
#include <cstdlib>

namespace tilery::simulator {
namespace {

constexpr std::byte kUnwritten{0xff};
constexpr size_t kAlignment = 256;

// No process has these, and none is used twice.
uint64_t new_device_address(size_t bytes) {
  static uint64_t next = uint64_t{1} << 58;
  const uint64_t address = next;
  next += (bytes / kAlignment + 4096) * kAlignment;
  return address;
}

}  // namespace

void* GlobalMemory::allocate(size_t bytes, bool is_pinned) {
  auto* contents =
      static_cast<std::byte*>(std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment));
  std::fill_n(contents, bytes, kUnwritten);
  const uint64_t address = is_pinned ? reinterpret_cast<uint64_t>(contents) : new_device_address(bytes);
  allocations_[address] = {{contents, std::free}, bytes, is_pinned};
  used_bytes_ += bytes;
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool GlobalMemory::release(void* address, bool is_pinned) {
  const auto found = allocations_.find(reinterpret_cast<uint64_t>(address));
  if (found == allocations_.end() || found->second.is_pinned != is_pinned) return false;
  used_bytes_ -= found->second.bytes;
  allocations_.erase(found);
  return true;
}

bool GlobalMemory::holds(uint64_t address) const {
  const auto found = allocations_.lower_bound(address);
  return found != allocations_.end() && address < found->first + found->second.bytes;
}

std::byte* GlobalMemory::find(uint64_t address, size_t bytes) const {
  const auto found = allocations_.lower_bound(address);
  if (found == allocations_.end() || address + bytes > found->first + found->second.bytes)
    throw Fault("an access outside every allocation");
  return found->second.contents.get() + (address - found->first);
}

SharedMemory::SharedMemory(const Kernel& kernel)
    : kernel_(kernel), contents_(kernel.shared_bytes, kUnwritten), uses_(kernel.shared_bytes) {}

std::byte* SharedMemory::find(uint64_t address, size_t bytes, int thread, bool writes) {
  const auto array = kernel_.shared_arrays.lower_bound(address);
  if (array == kernel_.shared_arrays.end() || address + bytes > array->second)
    throw Fault("an access outside every shared array");
  const size_t offset = address - kSharedStart;
  const auto is_other = [&](int16_t user) { return user != kNobody && user != thread; };
  for (size_t i = offset; i < offset + bytes; ++i) {
    Use& use = uses_[i];
    if (use.period != period_) use = {period_};
    if (is_other(use.writer) || (writes && is_other(use.reader))) throw Fault("a race in shared memory");
    if (writes) {
      use.writer = static_cast<int16_t>(thread);
    } else {
      use.reader = is_other(use.reader) ? kSeveral : static_cast<int16_t>(thread);
    }
  }
  return &contents_[offset];
}

}  // namespace tilery::simulator
