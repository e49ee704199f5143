#include "runtime/host_input.h"

namespace tilery::runtime {

std::byte* input_on_host(const TensorView& input, MemoryPool& spare) {
  const size_t size = byte_count(input.dtype, input.shape);
  auto* data = static_cast<std::byte*>(input.data);
  const bool is_bool = input.dtype == DType::Bool;
  const auto is_zero_or_one = [&] {
    std::byte bits{};
    for (const std::byte element : std::span(data, size)) bits |= element;
    return bits <= std::byte{1};
  };
  if (size > 0 && !input.device && is_plain(input) && (!is_bool || is_zero_or_one())) return data;

  std::byte* copy = spare.reserve(size);
  copy_dense(input, copy);
  if (is_bool) {
    for (std::byte& element : std::span(copy, size)) element = std::byte{element != std::byte{0}};
  }
  return copy;
}

}  // namespace tilery::runtime
