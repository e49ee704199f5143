#include "quantize/model_editor.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "onnx/tensor_reader.h"
#include "support/lists.h"

namespace tilery::quantize {
namespace {

using Node = ModelEditor::Node;

// The field numbers of onnx.proto.
enum ModelField { kIrVersion = 1, kGraph = 7 };
enum GraphField { kNode = 1, kInitializer = 5, kGraphInput = 11, kValueInfo = 13 };
enum NodeField { kInput = 1, kOutput = 2, kOpType = 4, kAttribute = 5 };
enum AttributeField { kAttributeName = 1, kInteger = 3, kAttributeType = 20 };
enum TensorField {
  kDims = 1,
  kDataType = 2,
  kTensorName = 8,
  kRawData = 9,
  kExternalData = 13,
  kLocation = 14
};

// Before it, every initializer had to be an input too.
constexpr int64_t kLeastIrVersion = 4;
constexpr size_t kLargestMessage = INT32_MAX;

struct Field {
  uint32_t number;
  std::string_view encoded;
  std::string_view bytes;  // of a string or a message
  int64_t integer = 0;
};

// Only for messages that the importer has read, and so found sound.
std::vector<Field> fields_of(std::string_view message) {
  std::vector<Field> fields;
  protozero::pbf_reader reader(message.data(), message.size());
  for (const char* start = message.data(); reader.next(); start = reader.data().data()) {
    Field& field = fields.emplace_back(Field{reader.tag()});
    if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const protozero::data_view view = reader.get_view();
      field.bytes = {view.data(), view.size()};
    } else if (reader.wire_type() == protozero::pbf_wire_type::varint) {
      field.integer = reader.get_int64();
    } else {
      reader.skip();
    }
    field.encoded = {start, reader.data().data()};
  }
  return fields;
}

// A message that is given several times is the merger of them all.
std::vector<Field> graph_fields(std::string_view model) {
  std::vector<Field> fields;
  for (const Field& field : fields_of(model)) {
    if (field.number == kGraph) fields = concatenated(std::move(fields), fields_of(field.bytes));
  }
  return fields;
}

void append(std::string& message, uint32_t number, std::string_view bytes) {
  if (message.size() + bytes.size() > kLargestMessage)
    throw unsupported(
        "the model is too large to quantise: a working copy would not fit the 2 GiB of an ONNX file");
  protozero::pbf_writer(message).add_bytes(number, bytes.data(), bytes.size());
}

void append(std::string& message, uint32_t number, int64_t integer) {
  protozero::pbf_writer(message).add_int64(number, integer);
}

Node decode_node(std::string_view encoded, const onnx::NodeProto& parsed) {
  Node node{{parsed.inputs.begin(), parsed.inputs.end()},
            {parsed.outputs.begin(), parsed.outputs.end()},
            std::string(parsed.op_type)};
  node.captures = parsed.captures;
  for (const Field& field : fields_of(encoded)) {
    if (field.number == kAttribute) {
      node.attributes.emplace_back(parsed.attributes[node.attributes.size()].name, field.bytes);
    } else if (field.number != kInput && field.number != kOutput && field.number != kOpType) {
      node.other_fields += field.encoded;
    }
  }
  return node;
}

std::string encode_node(const Node& node) {
  std::string encoded = node.other_fields;
  for (const std::string& input : node.inputs) append(encoded, kInput, input);
  for (const std::string& output : node.outputs) append(encoded, kOutput, output);
  append(encoded, kOpType, node.op_type);
  for (const auto& [name, attribute] : node.attributes) append(encoded, kAttribute, attribute);
  return encoded;
}

std::string with_data_inside(std::string_view tensor, onnx::TensorReader& reader) {
  if (!onnx::parse_tensor(tensor).is_external) return std::string(tensor);
  std::string encoded;
  for (const Field& field : fields_of(tensor)) {
    if (field.number != kExternalData && field.number != kLocation) encoded += field.encoded;
  }
  graph::Graph scratch;
  graph::Builder builder(scratch);
  const graph::Value value = reader.read(builder, tensor);
  if (is_storage_only(value.dtype()))
    throw unsupported("external data of type {} cannot be copied", name_of(value.dtype()));
  append(encoded, kRawData, text_of(value.storage()->bytes));
  return encoded;
}

void collect_names(const onnx::GraphProto& graph, std::unordered_set<std::string>& names) {
  for (const onnx::ValueInfoProto& input : graph.inputs) names.emplace(input.name);
  for (const auto& [name, tensor] : graph.initializers) names.emplace(name);
  for (const onnx::NodeProto& node : graph.nodes) {
    for (const std::string_view output : node.outputs) names.emplace(output);
    for (const onnx::AttributeProto& attribute : node.attributes) {
      if (attribute.graph) collect_names(*attribute.graph, names);
    }
  }
}

template <class AnyNode>
std::vector<std::string_view> tensors_read_by(const AnyNode& node) {
  return concatenated({node.inputs.begin(), node.inputs.end()}, node.captures);
}

}  // namespace

void Node::add_attribute(const std::string& name, int64_t integer) {
  std::string& encoded = attributes.emplace_back(name, "").second;
  append(encoded, kAttributeName, name);
  append(encoded, kInteger, integer);
  append(encoded, kAttributeType, static_cast<int64_t>(onnx::AttributeProto::Type::Int));
}

void Node::remove_attribute(std::string_view name) {
  std::erase_if(attributes, [&](const auto& attribute) { return attribute.first == name; });
}

ModelEditor::ModelEditor(const onnx::ModelFile& file, const onnx::ModelProto& proto)
    : file_(file), proto_(proto), model_(text_of(file.contents.bytes)) {
  collect_names(proto.graph, names_);
  for (const Field& field : graph_fields(model_)) {
    if (field.number == kNode)
      insert(nodes_.end(), decode_node(field.bytes, proto.graph.nodes[nodes_.size()]));
  }
}

std::string ModelEditor::fresh_name(const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; !names_.insert(name).second; ++number) name = fmt::format("{}_{}", wanted, number);
  return name;
}

std::string ModelEditor::add_constant(const std::string& wanted_name, DType dtype,
                                      std::span<const int64_t> shape, Bytes elements) {
  std::string name = fresh_name(wanted_name);
  std::string& encoded = constants_.emplace_back();
  for (const int64_t size : shape) append(encoded, kDims, size);
  append(encoded, kDataType, onnx::dtype_to_onnx(dtype));
  append(encoded, kTensorName, name);
  append(encoded, kRawData, text_of(elements));
  return name;
}

void ModelEditor::rename_output(std::string_view tensor, const std::string& name) {
  const auto entry = producers_.extract(std::string(tensor));
  std::ranges::replace(entry.mapped()->outputs, entry.key(), name);
  producers_[name] = entry.mapped();
}

void ModelEditor::remove_producer_of(std::string_view tensor) {
  const auto node = producers_.at(std::string(tensor));
  for (const std::string& output : node->outputs) producers_.erase(output);
  nodes_.erase(node);
}

void ModelEditor::add_node(Node node) {
  const auto producer = producers_.find(node.inputs.at(0));
  insert(producer == producers_.end() ? nodes_.begin() : std::next(producer->second), std::move(node));
}

void ModelEditor::insert(std::list<Node>::iterator position, Node node) {
  const auto added = nodes_.insert(position, std::move(node));
  for (const std::string& output : added->outputs) producers_[output] = added;
}

ModelEditor::Names ModelEditor::abandoned_tensors() const {
  std::unordered_map<std::string_view, int> readers{{"", 1}};
  for (const onnx::ValueInfoProto& output : proto_.graph.outputs) ++readers[output.name];
  for (const Node& node : nodes_) {
    for (const std::string_view tensor : tensors_read_by(node)) ++readers[tensor];
  }
  std::vector<std::string_view> suspects;
  for (const onnx::NodeProto& node : proto_.graph.nodes)
    suspects = concatenated(std::move(suspects), tensors_read_by(node));

  Names abandoned;
  while (!suspects.empty()) {
    const std::string_view tensor = suspects.back();
    suspects.pop_back();
    if (readers[tensor] > 0 || abandoned.contains(tensor)) continue;
    const auto producer = producers_.find(std::string(tensor));
    if (producer == producers_.end()) {
      abandoned.insert(tensor);
      continue;
    }
    const Node& node = *producer->second;
    if (std::ranges::any_of(node.outputs, [&](const std::string& output) { return readers[output] > 0; }))
      continue;
    abandoned.insert(node.outputs.begin(), node.outputs.end());
    for (const std::string_view input : tensors_read_by(node)) {
      --readers[input];
      suspects.push_back(input);
    }
  }
  return abandoned;
}

std::string ModelEditor::encode_graph() const {
  const Names abandoned = abandoned_tensors();
  std::string graph;
  for (const Node& node : nodes_) {
    if (node.outputs.empty() || !abandoned.contains(node.outputs[0])) append(graph, kNode, encode_node(node));
  }
  onnx::TensorReader reader(file_.contents, file_.path);
  Names initializers;
  for (const auto& [name, tensor] : proto_.graph.initializers) {
    initializers.insert(name);
    if (!abandoned.contains(name)) append(graph, kInitializer, with_data_inside(tensor, reader));
  }
  for (const std::string& constant : constants_) append(graph, kInitializer, constant);
  for (const Field& field : graph_fields(model_)) {
    if (field.number == kNode || field.number == kInitializer) continue;
    if (field.number == kGraphInput || field.number == kValueInfo) {
      const std::string_view name = onnx::parse_value_info(field.bytes).name;
      if (abandoned.contains(name) && (field.number == kValueInfo || initializers.contains(name))) continue;
    }
    graph += field.encoded;
  }
  return graph;
}

std::string ModelEditor::encode() const {
  std::string model;
  for (const Field& field : fields_of(model_)) {
    if (field.number == kIrVersion) {
      append(model, kIrVersion, std::max(field.integer, kLeastIrVersion));
    } else if (field.number != kGraph) {
      model += field.encoded;
    }
  }
  append(model, kGraph, encode_graph());
  return model;
}

}  // namespace tilery::quantize
