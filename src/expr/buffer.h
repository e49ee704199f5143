#pragma once

#include "expr/expr.h"

namespace tilery::expr {

// A dense row-major array that expressions load from. Buffers have identity: two with one name differ.
class Buffer {
 public:
  Buffer() = default;
  Buffer(std::string name, DType dtype, Shape shape);

  bool defined() const { return data_ != nullptr; }
  const std::string& name() const { return data_->name; }
  DType dtype() const { return data_->dtype; }
  const Shape& shape() const { return data_->shape; }
  size_t rank() const { return shape().size(); }
  // Grows in the order of creation.
  uint64_t serial() const { return data_->serial; }

  // The element at `indices`, which must be within the shape.
  Expr operator()(Indices indices) const;

  bool operator==(const Buffer&) const = default;

 private:
  struct Data {
    std::string name;
    DType dtype;
    Shape shape;
    uint64_t serial;
  };
  std::shared_ptr<const Data> data_;
};

Expr masked_load(const Buffer& flat, const Expr& index, const Expr& mask);

// Row-major arithmetic. The results are not simplified.
Expr element_count(std::span<const Expr> shape);
Expr size_in_bytes(const Buffer& buffer);
Expr flatten_index(std::span<const Expr> indices, std::span<const Expr> shape);
Indices unflatten_index(const Expr& flat, std::span<const Expr> shape);

}  // namespace tilery::expr

template <>
struct std::hash<tilery::expr::Buffer> {
  size_t operator()(const tilery::expr::Buffer& b) const noexcept { return b.defined() ? b.serial() : 0; }
};
