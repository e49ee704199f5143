#include "graph/value.h"

#include "expr/scalar.h"
#include "graph/graph.h"
#include "support/error.h"

namespace tilery::graph {

Storage Storage::owning(std::vector<std::byte> bytes) {
  auto owner = std::make_shared<const std::vector<std::byte>>(std::move(bytes));
  return {*owner, owner};
}

Value Value::constant(TensorType type, Storage storage) {
  check_limits(type.shape);
  TILERY_ASSERT(static_size_in_bytes(type) == static_cast<int64_t>(storage.bytes.size()));
  return Value({.type = std::move(type), .storage = std::move(storage)});
}

bool Value::is_weight() const { return storage() || (producer() && producer()->derives_weights); }

Value constant(TensorType type, std::span<const Expr> elements) {
  size_t width = size_in_bytes(type.dtype);
  std::vector<std::byte> bytes(elements.size() * width);
  for (size_t i = 0; i < elements.size(); ++i) {
    std::optional<expr::Scalar> element = expr::as_scalar(elements[i]);
    TILERY_ASSERT(element);
    expr::write_scalar(expr::convert(type.dtype, *element), &bytes[i * width]);
  }
  return Value::constant(std::move(type), Storage::owning(std::move(bytes)));
}

Value scalar(DType dtype, double value) {
  Expr element = expr::real(DType::Float64, value);
  return constant({dtype, {}}, {&element, 1});
}

}  // namespace tilery::graph
