#include "runtime/allocation_counter.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace {

std::atomic<size_t> count = 0;

void* allocate(size_t size, std::align_val_t alignment = std::align_val_t{alignof(std::max_align_t)}) {
  count.fetch_add(1, std::memory_order_relaxed);  // or it would order the threads, and hide races from TSan
  void* memory = nullptr;
  return posix_memalign(&memory, static_cast<size_t>(alignment), std::max<size_t>(size, 1)) == 0 ? memory
                                                                                                 : nullptr;
}

void* or_throw(void* memory) { return memory ? memory : throw std::bad_alloc(); }

}  // namespace

size_t tilery::runtime::allocation_count() { return count; }

void* operator new(size_t size) { return or_throw(allocate(size)); }
void* operator new(size_t size, std::align_val_t alignment) { return or_throw(allocate(size, alignment)); }
void* operator new(size_t size, const std::nothrow_t&) noexcept { return allocate(size); }
void* operator new(size_t size, std::align_val_t alignment, const std::nothrow_t&) noexcept {
  return allocate(size, alignment);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { std::free(memory); }
void operator delete(void* memory, size_t, std::align_val_t) noexcept { std::free(memory); }
