#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "support/bytes.h"
#include "support/dtype.h"

namespace tilery::runtime {

// Someone else's elements, at any alignment.
struct TensorView {
  DType dtype;
  std::span<const int64_t> shape;
  void* data;
  std::span<const int64_t> strides;  // in bytes; empty for dense and row-major
};

// Throws for a negative size, and for a product that overflows.
size_t byte_count(DType dtype, std::span<const int64_t> shape);

// Whether the elements are dense, row-major and aligned, as kernels need them.
bool is_plain(const TensorView& view);

// Copies the elements, in row-major order.
void copy_dense(const TensorView& view, std::byte* destination);

// Owns dense, row-major elements, which start uninitialised.
class Tensor {
 public:
  Tensor() = default;
  Tensor(DType dtype, std::span<const int64_t> shape);

  DType dtype() const { return dtype_; }
  std::span<const int64_t> shape() const { return shape_; }
  std::span<std::byte> bytes() const { return {data_.get(), size_}; }
  TensorView view() const { return {dtype_, shape_, data_.get()}; }

 private:
  struct Free {
    void operator()(std::byte* data) const;
  };

  DType dtype_ = DType::Float32;
  std::vector<int64_t> shape_;
  size_t size_ = 0;
  std::unique_ptr<std::byte, Free> data_;
};

}  // namespace tilery::runtime
