// The numbers in the switches are the field numbers of onnx.proto.
#include "onnx/proto.h"

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "onnx/wire.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

KeyValue parse_key_value(std::string_view bytes) {
  KeyValue entry;
  for (Fields field(bytes); field.next();) {
    if (field.number() == 1) entry.first = field.text();
    if (field.number() == 2) entry.second = field.text();
  }
  return entry;
}

std::string_view parse_tensor_name(std::string_view bytes) {
  std::string_view name;
  for (Fields field(bytes); field.next();) {
    if (field.number() == 8) name = field.text();
  }
  return name;
}

void append_floats(std::string_view bytes, std::vector<float>& list) {
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(float)) {
    std::memcpy(&list.emplace_back(), &bytes[offset], sizeof(float));
  }
}

std::vector<DimensionProto> parse_shape(std::string_view bytes) {
  std::vector<DimensionProto> shape;
  for (Fields entry(bytes); entry.next();) {
    if (entry.number() != 1) continue;
    DimensionProto& dimension = shape.emplace_back();
    for (Fields field(entry.bytes()); field.next();) {
      if (field.number() == 1) dimension.size = field.integer();
      if (field.number() == 2) dimension.name = field.text();
    }
    // Some exporters write an unknown size as -1.
    if (dimension.size < 0) dimension.size.reset();
  }
  return shape;
}

void parse_type(std::string_view bytes, TypeProto& type) {
  for (Fields kind(bytes); kind.next();) {
    const uint32_t number = kind.number();
    const bool is_sequence = number == 4 && !type.is_sequence;
    const bool is_optional = number == 9 && !type.is_sequence && !type.is_optional;
    if (number != 1 && !is_sequence && !is_optional) continue;
    type.is_known |= number == 1;
    type.is_sequence |= is_sequence;
    type.is_optional |= is_optional;
    for (Fields field(kind.bytes()); field.next();) {
      if (field.number() == 1 && number != 1) parse_type(field.bytes(), type);
      if (field.number() == 1 && number == 1) type.elem_type = field.integer();
      if (field.number() == 2 && number == 1) type.shape = parse_shape(field.bytes());
    }
  }
}

void parse_graph(std::string_view bytes, GraphProto& graph, int depth);

// Adds the names that a subgraph uses and does not define.
void add_captures(const GraphProto& graph, std::vector<std::string_view>& captures) {
  std::unordered_set<std::string_view> seen{""};
  for (const ValueInfoProto& input : graph.inputs) seen.insert(input.name);
  for (const auto& [name, tensor] : graph.initializers) seen.insert(name);
  for (const NodeProto& node : graph.nodes) seen.insert(node.outputs.begin(), node.outputs.end());
  const auto use = [&](std::string_view name) {
    if (seen.insert(name).second) captures.push_back(name);
  };
  for (const NodeProto& node : graph.nodes) {
    std::ranges::for_each(node.inputs, use);
    std::ranges::for_each(node.captures, use);
  }
  for (const ValueInfoProto& output : graph.outputs) use(output.name);
}

AttributeProto parse_attribute(std::string_view bytes, int depth) {
  AttributeProto attribute;
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 1: attribute.name = field.text(); break;
      case 2: attribute.real = field.real(); break;
      case 3: attribute.integer = field.integer(); break;
      case 4:
      case 5: attribute.bytes = field.bytes(); break;
      case 6: {
        const auto graph = std::make_shared<GraphProto>();
        parse_graph(field.bytes(), *graph, depth + 1);
        attribute.graph = graph;
        break;
      }
      case 7: append_floats(field.fixed_width_bytes(sizeof(float)), attribute.reals); break;
      case 8: field.append_integers(attribute.integers); break;
      case 9: attribute.texts.push_back(field.bytes()); break;
      case 14: parse_type(field.bytes(), attribute.value_type); break;
      case 21: attribute.reference = field.text(); break;
      case 20: attribute.type = static_cast<AttributeProto::Type>(field.integer()); break;
      default: break;
    }
  }
  return attribute;
}

NodeProto parse_node(std::string_view bytes, int depth) {
  NodeProto node;
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 1: node.inputs.push_back(field.text()); break;
      case 2: node.outputs.push_back(field.text()); break;
      case 3: node.name = field.text(); break;
      case 4: node.op_type = field.text(); break;
      case 5: node.attributes.push_back(parse_attribute(field.bytes(), depth)); break;
      case 7: node.domain = field.text(); break;
      case 8: node.overload = field.text(); break;
      default: break;
    }
  }
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) add_captures(*attribute.graph, node.captures);
  }
  return node;
}

void parse_graph(std::string_view bytes, GraphProto& graph, int depth) {
  if (depth > kDeepestNesting) throw unsupported("subgraphs nest deeper than {} levels", kDeepestNesting);
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 1:
        if (graph.nodes.size() == kMostNodes)
          throw unsupported("the model has more than {} nodes", kMostNodes);
        graph.nodes.push_back(parse_node(field.bytes(), depth));
        break;
      case 2: graph.name = field.text(); break;
      case 5: {
        std::string_view tensor = field.bytes();
        graph.initializers.emplace_back(parse_tensor_name(tensor), tensor);
        break;
      }
      case 11: graph.inputs.push_back(parse_value_info(field.bytes())); break;
      case 12: graph.outputs.push_back(parse_value_info(field.bytes())); break;
      case 13: graph.value_infos.push_back(field.bytes()); break;
      case 15: graph.has_sparse_initializers = true; break;
      default: break;
    }
  }
}

void parse_opset(std::string_view bytes, std::optional<int64_t>& opset) {
  std::string_view domain;
  int64_t version = 0;
  for (Fields field(bytes); field.next();) {
    if (field.number() == 1) domain = field.text();
    if (field.number() == 2) version = field.integer();
  }
  if (is_standard_domain(domain)) opset = version;
}

void parse_function(std::string_view bytes, ModelProto& model) {
  FunctionProto function;
  GraphProto& body = function.body;
  std::string_view domain, overload;
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 1: body.name = field.text(); break;
      case 4: body.inputs.emplace_back().name = field.text(); break;
      case 5: body.outputs.emplace_back().name = field.text(); break;
      case 6: function.attribute_names.push_back(field.text()); break;
      case 7: body.nodes.push_back(parse_node(field.bytes(), 0)); break;
      case 9: parse_opset(field.bytes(), function.opset); break;
      case 10: domain = field.text(); break;
      case 11:
        function.attribute_names.push_back(
            function.defaults.emplace_back(parse_attribute(field.bytes(), 0)).name);
        break;
      case 13: overload = field.text(); break;
      default: break;
    }
  }
  const std::array key{is_standard_domain(domain) ? "" : domain, body.name, overload};
  if (!model.functions.emplace(key, std::move(function)).second)
    throw invalid_model("two functions are named '{}'", key[1]);
}

}  // namespace

ModelProto parse_model(std::string_view bytes) {
  if (bytes.empty()) throw invalid_model("not an ONNX model: it is empty");
  ModelProto model;
  bool has_graph = false;
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 7:
        parse_graph(field.bytes(), model.graph, 0);
        has_graph = true;
        break;
      case 8: parse_opset(field.bytes(), model.opset); break;
      case 14: model.metadata.push_back(parse_key_value(field.bytes())); break;
      case 25: parse_function(field.bytes(), model); break;
      default: break;
    }
  }
  if (!has_graph) throw invalid_model("not an ONNX model, or a damaged one: it has no graph");
  return model;
}

ValueInfoProto parse_value_info(std::string_view bytes) {
  ValueInfoProto info;
  for (Fields field(bytes); field.next();) {
    if (field.number() == 1) info.name = field.text();
    if (field.number() == 2) parse_type(field.bytes(), info);
  }
  return info;
}

TensorProto parse_tensor(std::string_view bytes) {
  TensorProto tensor;
  for (Fields field(bytes); field.next();) {
    switch (field.number()) {
      case 1: field.append_integers(tensor.dims); break;
      case 2: tensor.data_type = field.integer(); break;
      case 3: throw unsupported("tensors in segments are not supported");
      case 4: tensor.pieces.push_back(field.fixed_width_bytes(sizeof(float))); break;
      case 5:
      case 7:
      case 11: field.append_integers(tensor.integers); break;
      case 8: tensor.name = field.text(); break;
      case 9: tensor.pieces = {field.bytes()}; break;
      case 10: tensor.pieces.push_back(field.fixed_width_bytes(sizeof(double))); break;
      case 13: tensor.external_data.push_back(parse_key_value(field.bytes())); break;
      case 14: tensor.is_external = field.integer() == 1; break;
      default: break;
    }
  }
  return tensor;
}

}  // namespace tilery::onnx
