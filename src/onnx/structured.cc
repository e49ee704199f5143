#include "onnx/structured.h"

#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {

Datum StructuredNode::input(size_t i) const {
  if (reader.has_input(i)) return reader.input(i);
  return i < inputs.size() ? inputs[i] : Value();
}

const StructuredTable& structured_converters() {
  static const StructuredTable table = [] {
    StructuredTable all = control_flow_converters();
    all.merge(sequence_converters());
    all.merge(structured_attention_converters());
    return all;
  }();
  return table;
}

Expr read_scalar(graph::Builder& g, const Value& tensor, std::string_view what) {
  if (graph::static_element_count(tensor.shape()).value_or(1) != 1) {
    throw invalid_model("{} must have one element, but is {}", what, to_string(tensor.type()));
  }
  return g.read_sizes(ops::reshape(g, tensor, Shape(tensor.rank(), 1)))[0];
}

}  // namespace tilery::onnx
