#include "graph/elements.h"

#include "expr/printer.h"
#include "expr/scalar.h"
#include "graph/graph.h"
#include "loop/builder.h"
#include "support/error.h"

namespace tilery::graph {

std::string Elements::attributes() const { return expr::to_string(elements); }

TensorType Elements::infer(Types inputs, Assertions&) const {
  TILERY_ASSERT(inputs.empty() && !elements.empty());
  TILERY_ASSERT(static_element_count(type.shape) == static_cast<int64_t>(elements.size()));
  return type;
}

Buffer Elements::compute(loop::Builder& b, Buffers, const TensorType& result) const {
  return b.compute(name, result.shape, [&](const expr::Indices& at) {
    Expr position = expr::flatten_index(at, result.shape);
    Expr chosen = elements[0];
    for (size_t i = 1; i < elements.size(); ++i) chosen = select(equal(position, i), elements[i], chosen);
    return chosen;
  });
}

bool has_known_elements(const Value& value) { return value.storage() || producer_as<Elements>(value); }

Expr element_of(const Value& value, int64_t position) {
  TILERY_ASSERT(has_known_elements(value) && 0 <= position && position < static_element_count(value.shape()));
  if (const auto* symbolic = producer_as<Elements>(value)) return symbolic->elements[position];
  const std::byte* address = &value.storage()->bytes[position * size_in_bytes(value.dtype())];
  return expr::constant(expr::read_scalar(value.dtype(), address));
}

std::optional<Expr> as_single_constant(const Value& value) {
  if (!value.storage() || static_element_count(value.shape()) != 1) return std::nullopt;
  return element_of(value, 0);
}

Expr to_index(const Expr& element) {
  // Folding makes a cast to int32 only of a size that is asserted to fit.
  bool is_exact = element.dtype() == DType::Int64 || element.dtype() == DType::Int32;
  if (is_exact && element.op() == expr::Op::Cast && element.operand(0).dtype() == DType::Index) {
    return element.operand(0);
  }
  return expr::cast(DType::Index, element);
}

}  // namespace tilery::graph
