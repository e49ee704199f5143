#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace tilery {

using Bytes = std::span<const std::byte>;

inline Bytes bytes_of(std::string_view text) { return std::as_bytes(std::span(text)); }
inline std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// On a 32-bit machine, a size that does not fit becomes one that no allocation can meet.
constexpr size_t to_size(uint64_t bytes) { return bytes > SIZE_MAX ? SIZE_MAX : static_cast<size_t>(bytes); }

// Enough for any vector load, and a cache line.
inline constexpr size_t kBufferAlignment = 64;

template <class Integer>
constexpr Integer align_up(Integer size, size_t alignment = kBufferAlignment) {
  const auto step = static_cast<Integer>(alignment);
  return (size + step - 1) / step * step;
}

}  // namespace tilery
