// The builder's operators are the importer's: its nodes become ONNX's, and a custom operator's go the other
// way.
#include <strings.h>

#include <algorithm>
#include <deque>
#include <protozero/pbf_writer.hpp>

#include "api/graph_state.h"
#include "onnx/convert_node.h"
#include "onnx/node_order.h"
#include "support/lists.h"
#include "support/suggest.h"

namespace tilery::api {
namespace {

using onnx::AttributeProto;
using Type = AttributeProto::Type;

constexpr size_t kMostOutputs = 65536;

// A node, with what its views point into.
class Node {
 public:
  explicit Node(const NodeRecipe& recipe, size_t inputs) : captured_(recipe.captured) {
    const std::string_view type = recipe.type;
    const size_t colons = type.rfind("::");
    proto.name = recipe.name;
    proto.op_type = colons == std::string_view::npos ? type : type.substr(colons + 2);
    proto.domain = colons == std::string_view::npos ? "" : type.substr(0, colons);
    proto.inputs.assign(inputs, "input");
    for (const auto& [name, attribute] : recipe.attributes) {
      AttributeProto& made = proto.attributes.emplace_back(AttributeProto{.name = name});
      std::visit([&](const auto& value) { set(made, value); }, attribute.value);
    }
  }

  onnx::NodeProto proto;
  std::shared_ptr<std::deque<std::string>> tensors = std::make_shared<std::deque<std::string>>();
  std::map<const onnx::GraphProto*, const GraphState*> subgraphs;

 private:
  static void set_types(AttributeProto& to, Type type, Type other = Type::Undefined) {
    to.type = type;
    to.other_type = other;
  }

  static void set(AttributeProto& to, int64_t value) {
    set_types(to, Type::Int, Type::Float);
    to.integer = value;
    to.real = static_cast<float>(value);
  }

  static void set(AttributeProto& to, double value) {
    set_types(to, Type::Float);
    to.real = static_cast<float>(value);
  }

  // An element type may be given by its name.
  static void set(AttributeProto& to, const std::string& value) {
    const bool is_dtype = dtype_named(value).value_or(DType::Index) != DType::Index;
    set_types(to, Type::String, is_dtype ? Type::Int : Type::Undefined);
    to.bytes = value;
    if (is_dtype) to.integer = onnx::dtype_to_onnx(parse_dtype(value));
  }

  static void set(AttributeProto& to, const std::vector<int64_t>& values) {
    set_types(to, Type::Ints, Type::Floats);
    to.integers = values;
    for (const int64_t value : values) to.reals.push_back(static_cast<float>(value));
  }

  static void set(AttributeProto& to, const std::vector<double>& values) {
    set_types(to, Type::Floats);
    for (const double value : values) to.reals.push_back(static_cast<float>(value));
  }

  static void set(AttributeProto& to, const std::vector<std::string>& values) {
    set_types(to, Type::Strings);
    to.texts = {values.begin(), values.end()};
  }

  void set(AttributeProto& to, const Constant& value) const {
    constexpr int kDims = 1, kDataType = 2, kRawData = 9;
    protozero::pbf_writer writer(tensors->emplace_back());
    for (const int64_t size : value.shape) writer.add_int64(kDims, size);
    writer.add_int64(kDataType, onnx::dtype_to_onnx(parse_dtype(value.dtype)));
    writer.add_bytes(kRawData, value.bytes);
    set_types(to, Type::Tensor);
    to.bytes = tensors->back();
  }

  // Converters only count a subgraph's inputs and outputs.
  void set(AttributeProto& to, const Graph& value) {
    const onnx::Interface& names = value.state()->names;
    auto outline = std::make_shared<onnx::GraphProto>();
    outline->inputs.resize(names.inputs.size() - std::min(captured_, names.inputs.size()));
    outline->outputs.resize(names.outputs.size());
    subgraphs[outline.get()] = value.state().get();
    set_types(to, Type::Graph);
    to.graph = std::move(outline);
  }

  size_t captured_;
};

// How many outputs a node has if the user does not say.
size_t required_outputs(const Node& node, const onnx::Data& inputs) {
  const std::string_view type = node.proto.op_type;
  if (!node.subgraphs.empty() && onnx::is_standard_domain(node.proto.domain))
    return node.subgraphs.begin()->first->outputs.size() - (type == "Loop" ? 1 : 0);
  if (type == "Split") {
    const auto count = std::ranges::find(node.proto.attributes, "num_outputs", &AttributeProto::name);
    if (count != node.proto.attributes.end()) return static_cast<size_t>(count->integer);
    if (inputs.size() > 1 && !onnx::is_left_out(inputs[1]))
      return graph::static_element_count(onnx::as_tensor(inputs[1]).shape()).value_or(1);
  }
  return type == "TopK" ? 2 : type == "DynamicQuantizeLinear" ? 3 : 1;
}

Attribute attribute_of(onnx::NodeReader& node, const AttributeProto& attribute) {
  const std::string_view name = attribute.name;
  switch (attribute.type) {
    case Type::Int: return node.integer(name);
    case Type::Float: return double{node.real(name, 0)};
    case Type::String: return std::string(node.text(name));
    case Type::Ints: return node.integers(name);
    case Type::Floats:
      node.ignore(name);
      return std::vector<double>(attribute.reals.begin(), attribute.reals.end());
    case Type::Strings:
      node.ignore(name);
      return std::vector<std::string>(attribute.texts.begin(), attribute.texts.end());
    default:
      throw unsupported("a custom operator's attribute '{}' must be a number, a string or a list of those",
                        name);
  }
}

// With a slip in the name of a built-in operator, that one would run unnoticed.
std::string importers_key(const std::string& given) {
  const auto type_of = [](const std::string& key) { return key.substr(key.rfind(':') + 1); };
  const size_t separator = given.rfind("::");
  if (separator != std::string::npos && !onnx::is_standard_domain(given.substr(0, separator))) return given;
  std::string key = type_of(given);
  const std::vector<std::string> names = operator_names();
  const auto similar = std::ranges::find_if(
      names, [&](const std::string& name) { return strcasecmp(type_of(name).c_str(), key.c_str()) == 0; });
  if (similar != names.end() && !has(names, key))
    throw invalid_input("there is no operator '{}' to replace; did you mean '{}'?", given, *similar);
  return key;
}

graph::Values convert(const CustomOperator& define, graph::Builder& g, onnx::NodeReader& node) {
  size_t count = node.input_count();
  while (count > 0 && !node.has_input(count - 1)) --count;
  graph::Values inputs;
  std::vector<te::Tensor> placeholders;
  Attributes attributes;
  for (const AttributeProto& attribute : node.attributes())
    attributes.emplace(attribute.name, attribute_of(node, attribute));
  try {
    // A size may be a long formula, and a kernel's dimensions are whole axes.
    expr::Substitution dims;
    for (size_t i = 0; i < count; ++i) {
      expr::Shape shape = inputs.emplace_back(node.input(i)).shape();
      for (expr::Expr& size : shape) {
        if (size.as_integer() || size.op() == expr::Op::Variable) continue;
        size = dims.try_emplace(size,
                                expr::dimension(fmt::format("size{}", dims.size()), {0, graph::kMaxElements}))
                   .first->second;
      }
      placeholders.push_back(
          te::placeholder(te::wrap(shape), std::string(name_of(inputs[i].dtype())), fmt::format("x{}", i)));
    }
    return te::call(define(placeholders, attributes).state(), g, inputs);
  } catch (const Error& error) {
    throw to_internal(error);
  }
}

}  // namespace

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const onnx::OperatorFamily& family : onnx::supported_operators())
    names.insert(names.end(), family.operators.begin(), family.operators.end());
  return names;
}

onnx::Data NodeRecipe::add_to(graph::Builder& g, const onnx::Data& inputs) const {
  const onnx::Data own(inputs.begin(), inputs.end() - static_cast<ptrdiff_t>(captured));
  Node node(*this, own.size());
  if (!has_converter(node.proto, {}))
    throw unsupported("there is no operator '{}'{}", type, suggestion(type, operator_names()));
  try {
    const size_t count = outputs > 0 ? outputs : required_outputs(node, own);
    if (count < 1 || count > kMostOutputs)
      throw invalid_model("a node has from 1 to {} outputs", kMostOutputs);
    node.proto.outputs.assign(count, name);
    const auto import = [&](graph::Builder& inside, const onnx::GraphProto& outline, onnx::Data arguments) {
      arguments.insert(arguments.end(), inputs.begin() + std::ssize(own), inputs.end());
      onnx::Data results = call(*node.subgraphs.at(&outline), inside, arguments);
      inside.set_sources({name});
      return results;
    };
    onnx::TensorReader tensors({{}, node.tensors}, std::nullopt);
    g.set_sources({name});
    onnx::Data results = convert_node(g, node.proto, own, {onnx::kNewestOpset, tensors, {}, import});
    for (size_t i = 0; i < count; ++i) {
      if (i >= results.size() || onnx::is_left_out(results[i])) throw unsupported("it has no output {}", i);
    }
    results.resize(count);
    return results;
  } catch (const tilery::Error& error) {
    throw error.within(describe(node.proto));
  }
}

onnx::CustomOperators to_converters(const CustomOperators& custom) {
  onnx::CustomOperators converters;
  for (const auto& [key, define] : custom) {
    converters[importers_key(key)] = [define = define](graph::Builder& g, onnx::NodeReader& node) {
      return convert(define, g, node);
    };
  }
  return converters;
}

}  // namespace tilery::api
