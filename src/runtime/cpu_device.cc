#include <algorithm>
#include <array>
#include <cstring>
#include <new>

#include "runtime/device.h"
#include "runtime/memory_pool.h"
#include "support/bytes.h"
#include "support/error.h"

namespace tilery::runtime {
namespace {

constexpr std::align_val_t kAlignment{kBufferAlignment};
// A shared_ptr's count is largest where the C++ library guards it with a mutex, as on RISC-V.
constexpr size_t kHeaderBytes = 2 * kBufferAlignment;
constexpr std::array<std::string_view, 2> kCpuScopes{kGlobalScope, "huge_pages"};

// Puts a shared_ptr's count just before the elements, so that the two are one allocation.
template <class T>
struct InHeader {
  using value_type = T;

  explicit InHeader(std::byte* block) : block(block) {}
  template <class Other>
  InHeader(const InHeader<Other>& other) : block(other.block) {}
  bool operator==(const InHeader&) const = default;

  T* allocate(size_t) const {
    static_assert(sizeof(T) <= kHeaderBytes);
    return reinterpret_cast<T*>(block);
  }
  void deallocate(T* header, size_t) const { operator delete(header, kAlignment); }

  std::byte* block;
};

std::shared_ptr<std::byte> on_heap(size_t bytes) {
  auto* block = static_cast<std::byte*>(operator new(kHeaderBytes + bytes, kAlignment, std::nothrow));
  if (!block) return nullptr;
  return {block + kHeaderBytes, [](std::byte*) {}, InHeader<std::byte>(block)};
}

std::shared_ptr<std::byte> on_huge_pages(size_t bytes) {
  const auto pool = std::make_shared<MemoryPool>();
  try {
    return {pool, pool->reserve(std::max(bytes, MemoryPool::kHugePage))};
  } catch (const Error&) {
    return nullptr;
  }
}

class Cpu final : public Device {
 public:
  Cpu() : Device({.kind = "cpu", .dlpack_type = 1, .index = 0}) {}

  std::span<const std::string_view> scopes() const override { return kCpuScopes; }
  std::shared_ptr<std::byte> allocate(size_t bytes, std::string_view scope) const override {
    if (bytes > PTRDIFF_MAX - kHeaderBytes) return nullptr;
    return scope == kGlobalScope ? on_heap(bytes) : on_huge_pages(bytes);
  }

  void upload(std::byte* to, const std::byte* host, size_t bytes) const override { copy(to, host, bytes); }
  void download(std::byte* host, const std::byte* from, size_t bytes) const override {
    copy(host, from, bytes);
  }
  void copy(std::byte* to, const std::byte* from, size_t bytes) const override {
    std::memmove(to, from, bytes);
  }

  void synchronize() const override {}
};

}  // namespace

const Device& cpu() {
  static const Cpu device;
  return device;
}

}  // namespace tilery::runtime
