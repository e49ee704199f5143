#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/device.h"
#include "support/bytes.h"
#include "support/dtype.h"

namespace tilery::runtime {

// Someone else's elements, at any alignment.
struct TensorView {
  DType dtype;
  std::span<const int64_t> shape;
  void* data;
  std::span<const int64_t> strides;  // in bytes; empty for dense and row-major
  const Device* device = nullptr;    // null for the host
};

inline const Device* unless_host(const Device& device) { return &device == &cpu() ? nullptr : &device; }

// Throws for a negative size, and for a product that overflows.
size_t byte_count(DType dtype, std::span<const int64_t> shape);

// Whether the elements are dense, row-major and aligned, as kernels need them.
bool is_plain(const TensorView& view);

// Copies the elements to the host, in row-major order. On another device they must be dense.
void copy_dense(const TensorView& view, std::byte* destination);

// Whether the address ranges that the two span meet.
bool overlap(const TensorView& a, const TensorView& b);

// Dense, row-major, aligned elements on a device. Copies of a Tensor share them, and keep them alive.
class Tensor {
 public:
  Tensor() = default;
  // New elements, which start uninitialised.
  Tensor(DType dtype, std::span<const int64_t> shape, const Device& device = cpu(),
         std::string_view scope = kGlobalScope);

  // Uses the caller's memory, which must be plain. `owner`, if any, is kept for as long as that goes on.
  static Tensor wrap(const TensorView& memory, const std::shared_ptr<void>& owner = {},
                     bool read_only = false, const Device& device = cpu());

  DType dtype() const { return dtype_; }
  std::span<const int64_t> shape() const { return shape_; }
  const Device& device() const { return *device_; }
  std::string_view scope() const { return scope_; }
  bool is_read_only() const { return read_only_; }
  // Whether another Tensor, or a DLPack consumer, also holds the elements.
  bool is_shared() const { return data_.use_count() > 1; }

  // The addresses in these are the device's.
  std::span<std::byte> bytes() const { return {data_.get(), size_}; }
  TensorView view() const { return {dtype_, shape_, data_.get(), {}, unless_host(*device_)}; }

  // Some of the same bytes, with another type or shape.
  Tensor reinterpret(DType dtype, std::span<const int64_t> shape, size_t byte_offset = 0) const;

  // The source has this type and shape, and may overlap this tensor.
  void copy_from(const Tensor& source) const;
  void copy_from(const TensorView& source) const;
  Tensor copy_to(const Device& device, std::string_view scope = kGlobalScope) const;

 private:
  void check_can_take(const TensorView& source) const;

  DType dtype_ = DType::Float32;
  bool read_only_ = false;
  std::vector<int64_t> shape_;
  size_t size_ = 0;
  const Device* device_ = &cpu();
  std::string_view scope_ = kGlobalScope;
  std::shared_ptr<std::byte> data_;
};

}  // namespace tilery::runtime
