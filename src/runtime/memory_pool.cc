#include "runtime/memory_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>

#include "support/bytes.h"
#include "support/error.h"

namespace tilery::runtime {

void MemoryPool::grow(size_t bytes) {
  release();
  const bool huge = bytes >= kHugePage / 4;
  const size_t alignment = huge ? kHugePage : sysconf(_SC_PAGESIZE);
  const size_t size = align_up(std::max<size_t>(bytes, 1), alignment);
  // Only an aligned range gets huge pages, so map extra and trim both ends.
  const size_t slack = huge ? kHugePage : 0;
  void* mapping = bytes > PTRDIFF_MAX ? MAP_FAILED
                                      : mmap(nullptr, size + slack, PROT_READ | PROT_WRITE,
                                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw invalid_input("out of memory: cannot allocate {} bytes", bytes);

  const auto address = reinterpret_cast<uintptr_t>(mapping);
  const size_t head = align_up(address, alignment) - address;
  data_ = static_cast<std::byte*>(mapping) + head;
  capacity_ = size;
  if (head > 0) munmap(mapping, head);
  if (slack > head) munmap(data_ + size, slack - head);
  if (huge) madvise(data_, size, MADV_HUGEPAGE);
}

void MemoryPool::extend(size_t bytes) {
  if (bytes <= capacity_ && data_) return;
  MemoryPool larger;
  std::copy_n(data_, capacity_, larger.reserve(std::max(bytes, 2 * capacity_)));
  std::swap(data_, larger.data_);
  std::swap(capacity_, larger.capacity_);
}

void MemoryPool::release() {
  if (data_) munmap(data_, capacity_);
  data_ = nullptr;
  capacity_ = 0;
}

}  // namespace tilery::runtime
