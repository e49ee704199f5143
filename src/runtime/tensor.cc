#include "runtime/tensor.h"

#include <algorithm>
#include <cstring>

#include "runtime/manifest.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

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

std::string type_text(DType dtype, std::span<const int64_t> shape) {
  return std::string(name_of(dtype)) + shape_text(shape);
}

size_t checked_size(DType dtype, std::span<const int64_t> shape) {
  if (shape.size() > kMaxRank)
    throw invalid_input("a tensor has {} axes; the limit is {}", shape.size(), kMaxRank);
  return byte_count(dtype, shape);
}

// The device's own copy of the name, which lives as long as a tensor needs it.
std::string_view scope_on(const Device& device, std::string_view scope) {
  const auto scopes = device.scopes();
  const auto found = std::ranges::find(scopes, scope);
  if (found != scopes.end()) return *found;
  throw invalid_input("{} has no memory scope '{}'; it has {}", device.name(), scope,
                      comma_list(scopes, in_quotes));
}

}  // namespace

size_t byte_count(DType dtype, std::span<const int64_t> shape) {
  int64_t bytes = std::ranges::count(shape, 0) > 0 ? 0 : size_in_bytes(dtype);
  for (const int64_t size : shape) {
    if (size < 0) throw invalid_input("the shape {} has a negative size", shape_text(shape));
    if (__builtin_mul_overflow(bytes, size, &bytes) || bytes > PTRDIFF_MAX)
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
  if (view.device) {
    if (run.outer_axes > 0)
      throw invalid_input("a tensor on {} must be dense and row-major", view.device->name());
    view.device->download(destination, static_cast<const std::byte*>(view.data), run.bytes);
  } else if (run.outer_axes == 0) {
    std::memcpy(destination, view.data, run.bytes);
  } else {
    copy_axis(view, run, 0, static_cast<const std::byte*>(view.data), destination);
  }
}

bool overlap(const TensorView& a, const TensorView& b) {
  if (a.device != b.device) return false;
  const auto span_of = [](const TensorView& view) {
    const auto start = reinterpret_cast<uintptr_t>(view.data);
    const size_t size = byte_count(view.dtype, view.shape);
    if (size == 0) return std::pair<uintptr_t, uintptr_t>();
    if (view.strides.empty()) return std::pair(start, start + size);
    std::pair range(start, start + size_in_bytes(view.dtype));
    for (size_t axis = 0; axis < view.shape.size(); ++axis) {
      (view.strides[axis] < 0 ? range.first : range.second) +=
          static_cast<uintptr_t>(view.strides[axis]) * (view.shape[axis] - 1);
    }
    return range;
  };
  const auto [a_begin, a_end] = span_of(a);
  const auto [b_begin, b_end] = span_of(b);
  return a_begin < b_end && b_begin < a_end;
}

Tensor::Tensor(DType dtype, std::span<const int64_t> shape, const Device& device, std::string_view scope)
    : dtype_(dtype),
      shape_(shape.begin(), shape.end()),
      size_(checked_size(dtype, shape)),
      device_(&device),
      scope_(scope_on(device, scope)),
      data_(device.allocate(size_, scope_)) {
  if (!data_)
    throw invalid_input("out of memory{}: cannot allocate {} for the shape {}",
                        unless_host(device) ? " on " + device.name() : "", size_text(size_),
                        shape_text(shape));
}

Tensor Tensor::wrap(const TensorView& memory, const std::shared_ptr<void>& owner, bool read_only,
                    const Device& device) {
  Tensor tensor;
  tensor.size_ = checked_size(memory.dtype, memory.shape);
  const auto refuse = [&](std::string_view reason) {
    return invalid_input("cannot use {} in place: {}", type_text(memory.dtype, memory.shape), reason);
  };
  if (tensor.size_ > 0) {
    if (!memory.data) throw refuse("it has no data");
    if (dense_run(memory).outer_axes > 0)
      throw refuse(
          fmt::format("its strides in bytes, {}, are not dense and row-major", shape_text(memory.strides)));
    if (!is_plain(memory))
      throw refuse(fmt::format("its address is not aligned to {} bytes", size_in_bytes(memory.dtype)));
  }
  tensor.dtype_ = memory.dtype;
  tensor.read_only_ = read_only;
  tensor.shape_.assign(memory.shape.begin(), memory.shape.end());
  tensor.device_ = &device;
  tensor.data_ = {owner, static_cast<std::byte*>(memory.data)};
  return tensor;
}

Tensor Tensor::reinterpret(DType dtype, std::span<const int64_t> shape, size_t byte_offset) const {
  const size_t size = checked_size(dtype, shape);
  if (byte_offset > size_ || size > size_ - byte_offset) {
    throw invalid_input("a view of {} needs {} bytes at offset {}, but {} has {}", type_text(dtype, shape),
                        size, byte_offset, type_text(dtype_, shape_), size_);
  }
  Tensor part = wrap({dtype, shape, data_.get() + byte_offset}, data_, read_only_, *device_);
  part.scope_ = scope_;
  return part;
}

void Tensor::check_can_take(const TensorView& source) const {
  if (read_only_) throw invalid_input("cannot copy into a read-only tensor");
  if (source.dtype != dtype_ || !std::ranges::equal(source.shape, shape_))
    throw invalid_input("cannot copy {} into {}", type_text(source.dtype, source.shape),
                        type_text(dtype_, shape_));
  if (size_ > 0 && !source.data) throw invalid_input("cannot copy from a tensor that has no data");
}

void Tensor::copy_from(const Tensor& source) const {
  check_can_take(source.view());
  if (size_ == 0) return;
  if (source.device_ == device_) {
    device_->copy(data_.get(), source.data_.get(), size_);
  } else if (source.device_ == &cpu()) {
    device_->upload(data_.get(), source.data_.get(), size_);
  } else if (device_ == &cpu()) {
    source.device_->download(data_.get(), source.data_.get(), size_);
  } else {
    copy_from(source.copy_to(cpu()));
  }
}

void Tensor::copy_from(const TensorView& source) const {
  if (source.device) return copy_from(wrap(source, {}, true, *source.device));
  check_can_take(source);
  if (size_ == 0) return;
  if (dense_run(source).outer_axes == 0) {
    device_->upload(data_.get(), static_cast<const std::byte*>(source.data), size_);
  } else if (device_ == &cpu() && !overlap(source, view())) {
    copy_dense(source, data_.get());
  } else {
    const Tensor staging(dtype_, shape_);
    copy_dense(source, staging.data_.get());
    copy_from(staging);
  }
}

Tensor Tensor::copy_to(const Device& device, std::string_view scope) const {
  Tensor copy(dtype_, shape_, device, scope);
  copy.copy_from(*this);
  return copy;
}

}  // namespace tilery::runtime
