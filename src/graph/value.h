#pragma once

#include <cstddef>
#include <memory>

#include "graph/type.h"

namespace tilery::graph {

struct Node;

// The elements of a constant, dense and row-major. They usually lie in the mapped model file, so they may
// be unaligned.
struct Storage {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  static Storage owning(std::vector<std::byte> bytes);
};

// A tensor in SSA form: an input of a graph, a constant, or a result of a node. Values have identity.
class Value {
 public:
  Value() = default;
  static Value constant(TensorType type, Storage storage);

  bool defined() const { return data_ != nullptr; }
  const TensorType& type() const { return data_->type; }
  DType dtype() const { return type().dtype; }
  const Shape& shape() const { return type().shape; }
  int rank() const { return type().rank(); }

  // Null for inputs and constants.
  const Node* producer() const { return data_->producer; }
  // Null unless this is a constant.
  const Storage* storage() const { return data_->storage ? &*data_->storage : nullptr; }
  // Whether it is known when the model is compiled: a constant, or a weight derived from constants.
  bool is_weight() const;

  bool operator==(const Value&) const = default;

 private:
  friend class Builder;
  friend struct std::hash<Value>;

  struct Data {
    TensorType type;
    const Node* producer = nullptr;
    std::optional<Storage> storage;
  };
  explicit Value(Data data) : data_(std::make_shared<const Data>(std::move(data))) {}

  std::shared_ptr<const Data> data_;
};

using Values = std::vector<Value>;

// A constant from constant expressions, which are converted to its type.
Value constant(TensorType type, std::span<const Expr> elements);
// A constant of rank 0.
Value scalar(DType dtype, double value);

}  // namespace tilery::graph

template <>
struct std::hash<tilery::graph::Value> {
  size_t operator()(const tilery::graph::Value& v) const noexcept {
    return std::hash<const void*>()(v.data_.get());
  }
};
