// Small tensors whose contents are known, as numbers or in terms of dimensions.
#pragma once

#include "graph/operator.h"
#include "graph/value.h"

namespace tilery::graph {

// A tensor of expressions of dimensions, such as the result of ONNX's Shape.
struct Elements {
  static constexpr std::string_view name = "elements";
  static constexpr Structure structure = Structure::View;

  TensorType type;
  std::vector<Expr> elements;  // row-major, of type `type.dtype`

  std::string attributes() const;
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const Elements&) const = default;
};

// Whether `value` is a constant or comes from Elements.
bool has_known_elements(const Value& value);
// The element at a row-major position of such a value.
Expr element_of(const Value& value, int64_t position);

// The only element of a constant that has just one.
std::optional<Expr> as_single_constant(const Value& value);

// An integer element as a size or a position.
Expr to_index(const Expr& element);

}  // namespace tilery::graph
