#include "onnx/convert_node.h"

#include <algorithm>

#include "onnx/converters.h"

namespace tilery::onnx {
namespace {

std::string key_of(const NodeProto& node) {
  return is_standard_domain(node.domain) ? std::string(node.op_type)
                                         : fmt::format("{}::{}", node.domain, node.op_type);
}

}  // namespace

bool has_converter(const NodeProto& node, const CustomOperators& custom) {
  const std::string key = key_of(node);
  return custom.contains(key) || all_converters().contains(key) || structured_converters().contains(key);
}

bool is_custom(const NodeProto& node, const CustomOperators& custom) { return custom.contains(key_of(node)); }

Error unknown_operator(const NodeProto& node) {
  if (is_standard_domain(node.domain)) return unsupported("this operator is not supported");
  return unsupported("this operator of the domain '{}' is not supported", node.domain);
}

Data convert_node(graph::Builder& g, const NodeProto& node, const Data& inputs, const NodeContext& context) {
  Values tensors;
  for (const Datum& input : inputs)
    tensors.push_back(std::holds_alternative<Value>(input) ? std::get<Value>(input) : Value());
  NodeReader reader(g, node, std::move(tensors), context.opset, context.tensors);

  const std::string key = key_of(node);
  const bool has_only_tensors =
      std::ranges::all_of(inputs, [](const Datum& input) { return std::holds_alternative<Value>(input); });
  const bool is_users = context.custom.contains(key);
  Data results;
  if (has_only_tensors && (is_users || all_converters().contains(key))) {
    const Converter& convert = is_users ? context.custom.at(key) : all_converters().at(key);
    std::ranges::copy(convert(g, reader), std::back_inserter(results));
  } else if (!is_users && structured_converters().contains(key)) {
    results = structured_converters().at(key)(g, {reader, inputs, context.import});
  } else {
    throw invalid_model("it takes only tensors, but is given a sequence or an optional");
  }
  reader.check_all_read();
  return results;
}

}  // namespace tilery::onnx
