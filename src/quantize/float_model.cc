#include "quantize/float_model.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "onnx/node_order.h"
#include "quantize/probe.h"
#include "support/lists.h"

namespace tilery::quantize {
namespace {

const onnx::AttributeProto* find_attribute(const NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find(node.attributes, name, &onnx::AttributeProto::name);
  return found == node.attributes.end() ? nullptr : &*found;
}

// A subgraph or a function may hide a random operator.
bool may_be_random(const NodeProto& node) {
  return !onnx::is_standard_domain(node.domain) || node.op_type.starts_with("Random") ||
         is_one_of(node, {"Bernoulli", "Dropout", "If", "Loop", "Multinomial", "Scan", "SequenceMap"});
}

}  // namespace

bool is_one_of(const NodeProto& node, std::initializer_list<std::string_view> op_types) {
  return onnx::is_standard_domain(node.domain) && has(op_types, node.op_type);
}

std::string_view input_of(const NodeProto& node, size_t position) {
  return position < node.inputs.size() ? node.inputs[position] : "";
}

int64_t integer_attribute(const NodeProto& node, std::string_view name, int64_t otherwise) {
  const onnx::AttributeProto* attribute = find_attribute(node, name);
  return attribute ? attribute->integer : otherwise;
}

float real_attribute(const NodeProto& node, std::string_view name, float otherwise) {
  const onnx::AttributeProto* attribute = find_attribute(node, name);
  return attribute ? attribute->real : otherwise;
}

FloatModel::FloatModel(const onnx::ModelFile& file, const onnx::ModelProto& proto, const Samples& samples)
    : file_(file), samples_(samples) {
  for (const onnx::ValueInfoProto& output : proto.graph.outputs) outputs_.insert(output.name);
  nodes_ = onnx::needed_nodes(proto.graph, {outputs_.begin(), outputs_.end()}, /*sees_outer_names=*/false);
  // Nodes that nothing needs stay in the model, so they count.
  for (const NodeProto& node : proto.graph.nodes) {
    for (const std::string_view tensor : concatenated(node.inputs, node.captures))
      readers_.emplace(tensor, &node);
  }
  find_constants(proto.graph);
  import_operands();
}

// The importer's answer would include what follows from the samples' shapes.
void FloatModel::find_constants(const onnx::GraphProto& graph) {
  for (const auto& [name, tensor] : graph.initializers) constants_.insert(name);
  const auto is_known = [&](std::string_view input) { return input.empty() || is_constant(input); };
  for (const NodeProto* node : nodes_) {
    if (!may_be_random(*node) && std::ranges::all_of(node->inputs, is_known))
      constants_.insert(node->outputs.begin(), node->outputs.end());
  }
  constants_.erase("");
}

// The model's outputs are among them, so that whatever is wrong with it is found now.
void FloatModel::import_operands() {
  std::set<std::string_view> names(outputs_.begin(), outputs_.end());
  for (const NodeProto* node : nodes_) {
    if (!is_one_of(*node, {"Add", "BatchNormalization", "Clip", "Conv", "Gemm", "MatMul"})) continue;
    names.insert(node->inputs.begin(), node->inputs.end());
  }
  names.erase("");
  imported_ =
      onnx::import_model(file_, {.shapes = samples_.shapes(), .output_names = {names.begin(), names.end()}});
  for (const graph::NamedValue& output : imported_.outputs) values_[output.name] = output.value;
}

const NodeProto* FloatModel::only_reader(std::string_view tensor) const {
  return readers_.count(tensor) == 1 && !is_output(tensor) ? readers_.find(tensor)->second : nullptr;
}

std::optional<Constant> FloatModel::constant(std::string_view tensor) const {
  if (!is_constant(tensor) || type_of(tensor).dtype != DType::Float32) return std::nullopt;
  const graph::Value& value = values_.at(tensor);
  const int64_t count = graph::static_element_count(value.shape()).value_or(0);
  if (count == 0) return std::nullopt;
  Constant constant{{}, std::vector<float>(count)};
  for (const graph::Expr& size : value.shape()) constant.shape.push_back(*size.as_integer());
  // The importer folds only small constants.
  const runtime::Tensor derived =
      value.storage() ? runtime::Tensor() : Probe(file_, {std::string(tensor)}, samples_).run(0).front();
  const Bytes bytes = value.storage() ? value.storage()->bytes : derived.bytes();
  std::memcpy(constant.values.data(), bytes.data(), bytes.size());
  return constant;
}

}  // namespace tilery::quantize
