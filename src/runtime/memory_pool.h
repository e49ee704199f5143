#pragma once

#include <cstddef>
#include <utility>

namespace tilery::runtime {

// Page-aligned working memory that grows on demand and never shrinks. A large pool asks for huge pages.
class MemoryPool {
 public:
  static constexpr size_t kHugePage = size_t{2} << 20;

  MemoryPool() = default;
  MemoryPool(MemoryPool&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), capacity_(std::exchange(other.capacity_, 0)) {}
  MemoryPool& operator=(MemoryPool&&) = delete;
  ~MemoryPool() { release(); }

  // Growing loses the contents.
  std::byte* reserve(size_t bytes) {
    if (bytes > capacity_ || !data_) grow(bytes);
    return data_;
  }
  // Keeps the contents, and at least doubles when it grows.
  void extend(size_t bytes);
  std::byte* data() const { return data_; }
  size_t capacity() const { return capacity_; }

 private:
  void grow(size_t bytes);
  void release();

  std::byte* data_ = nullptr;
  size_t capacity_ = 0;
};

}  // namespace tilery::runtime
