#include "runtime/tensor.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

constexpr std::align_val_t kAlignment{kBufferAlignment};

// The longest run of innermost axes that is dense: the number of axes outside it, and its size in bytes.
struct DenseRun {
  size_t outer_axes;
  int64_t bytes;
};

DenseRun dense_run(const TensorView& view) {
  DenseRun run{view.shape.size(), size_in_bytes(view.dtype)};
  for (; run.outer_axes > 0; --run.outer_axes) {
    const size_t axis = run.outer_axes - 1;
    if (!view.strides.empty() && view.shape[axis] != 1 && view.strides[axis] != run.bytes) break;
    run.bytes *= view.shape[axis];
  }
  return run;
}

// A copy of a size known at compile time is a single move.
template <size_t kBytes>
void gather(std::byte* to, const std::byte* from, int64_t count, int64_t stride, size_t bytes = kBytes) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * bytes, from + i * stride, kBytes ? kBytes : bytes);
}

std::byte* copy_axis(const TensorView& view, const DenseRun& run, size_t axis, const std::byte* from,
                     std::byte* to) {
  const int64_t count = view.shape[axis];
  const int64_t stride = view.strides[axis];
  if (axis + 1 < run.outer_axes) {
    for (int64_t i = 0; i < count; ++i) to = copy_axis(view, run, axis + 1, from + i * stride, to);
    return to;
  }
  switch (run.bytes) {
    case 1: gather<1>(to, from, count, stride); break;
    case 4: gather<4>(to, from, count, stride); break;
    case 8: gather<8>(to, from, count, stride); break;
    default: gather<0>(to, from, count, stride, run.bytes);
  }
  return to + count * run.bytes;
}

}  // namespace

size_t byte_count(DType dtype, std::span<const int64_t> shape) {
  int64_t bytes = std::ranges::count(shape, 0) > 0 ? 0 : size_in_bytes(dtype);
  for (const int64_t size : shape) {
    if (size < 0) throw invalid_input("the shape {} has a negative size", shape_text(shape));
    if (__builtin_mul_overflow(bytes, size, &bytes))
      throw invalid_input("the shape {} is too large", shape_text(shape));
  }
  return bytes;
}

bool is_plain(const TensorView& view) {
  if (byte_count(view.dtype, view.shape) == 0) return true;
  return dense_run(view).outer_axes == 0 &&
         reinterpret_cast<uintptr_t>(view.data) % size_in_bytes(view.dtype) == 0;
}

void copy_dense(const TensorView& view, std::byte* destination) {
  if (byte_count(view.dtype, view.shape) == 0) return;
  const DenseRun run = dense_run(view);
  if (run.outer_axes == 0) {
    std::memcpy(destination, view.data, run.bytes);
  } else {
    copy_axis(view, run, 0, static_cast<const std::byte*>(view.data), destination);
  }
}

Tensor::Tensor(DType dtype, std::span<const int64_t> shape)
    : dtype_(dtype),
      shape_(shape.begin(), shape.end()),
      size_(byte_count(dtype, shape)),
      data_(static_cast<std::byte*>(operator new(size_, kAlignment, std::nothrow))) {
  if (!data_)
    throw invalid_input("out of memory: cannot allocate {} for the shape {}", size_text(size_),
                        shape_text(shape));
}

void Tensor::Free::operator()(std::byte* data) const { operator delete(data, kAlignment); }

}  // namespace tilery::runtime
