#include "onnx/node_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "expr/simplify.h"
#include "onnx/tensor_reader.h"
#include "onnx/wire.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using Type = AttributeProto::Type;

}  // namespace

NodeReader::NodeReader(graph::Builder& builder, const NodeProto& node, Values inputs, int opset,
                       TensorReader& tensors)
    : builder_(builder),
      node_(node),
      inputs_(std::move(inputs)),
      opset_(opset),
      tensors_(tensors),
      input_was_read_(inputs_.size()),
      attribute_was_read_(node.attributes.size()) {}

Value NodeReader::input(size_t i) {
  if (!has_input(i)) throw invalid_model("input {} is missing", i);
  input_was_read_[i] = true;
  return inputs_[i];
}

Values NodeReader::all_inputs() {
  Values all{input(0)};
  for (size_t i = 1; i < inputs_.size(); ++i) all.push_back(input(i));
  return all;
}

Shape NodeReader::input_sizes(size_t i) {
  Value list = input(i);
  if ((list.dtype() != DType::Int64 && list.dtype() != DType::Int32) || list.rank() > 1) {
    throw invalid_model("input '{}' must be a list of integers, but is {}", node_.inputs[i],
                        to_string(list.type()));
  }
  return builder_.read_sizes(list);
}

std::optional<Shape> NodeReader::sizes_from(std::string_view name, size_t i, int moved_in) {
  if (opset_ >= moved_in) return has_input(i) ? std::optional(input_sizes(i)) : std::nullopt;
  if (!has(name)) return std::nullopt;
  std::vector<int64_t> list = integers(name);
  return Shape(list.begin(), list.end());
}

bool NodeReader::has(std::string_view name) const {
  return std::ranges::find(node_.attributes, name, &AttributeProto::name) != node_.attributes.end();
}

const AttributeProto& NodeReader::attribute(std::string_view name, Type type) {
  auto found = std::ranges::find(node_.attributes, name, &AttributeProto::name);
  if (found == node_.attributes.end()) throw invalid_model("the attribute '{}' is missing", name);
  if (found->type != type && found->other_type != type)
    throw invalid_model("the attribute '{}' has the wrong type", name);
  attribute_was_read_[found - node_.attributes.begin()] = true;
  return *found;
}

int64_t NodeReader::integer(std::string_view name) { return attribute(name, Type::Int).integer; }

float NodeReader::real(std::string_view name, float otherwise) {
  return has(name) ? attribute(name, Type::Float).real : otherwise;
}

std::string_view NodeReader::text(std::string_view name) {
  return checked_text(attribute(name, Type::String).bytes);
}

std::vector<std::string_view> NodeReader::texts(std::string_view name) {
  return attribute(name, Type::Strings).texts;
}

std::vector<int64_t> NodeReader::integers(std::string_view name) {
  return attribute(name, Type::Ints).integers;
}

std::vector<float> NodeReader::reals(std::string_view name) { return attribute(name, Type::Floats).reals; }

Value NodeReader::tensor(std::string_view name) {
  return tensors_.read(builder_, attribute(name, Type::Tensor).bytes);
}

const GraphProto& NodeReader::subgraph(std::string_view name) {
  const AttributeProto& found = attribute(name, Type::Graph);
  if (!found.graph) throw invalid_model("the attribute '{}' holds no graph", name);
  return *found.graph;
}

const TypeProto& NodeReader::type(std::string_view name) {
  return attribute(name, Type::TypeProto).value_type;
}

std::string_view NodeReader::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  return choices.begin()[choose(name, choices)];
}

size_t NodeReader::choose(std::string_view name, std::span<const std::string_view> choices) {
  if (!has(name)) return 0;
  std::string_view chosen = text(name);
  if (std::ranges::find(choices, chosen) == choices.end()) {
    throw invalid_model("the attribute '{}' is '{}', but must be one of {}", name, chosen,
                        fmt::join(choices, ", "));
  }
  return std::ranges::find(choices, chosen) - choices.begin();
}

void NodeReader::ignore(std::string_view name) {
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (node_.attributes[i].name == name) attribute_was_read_[i] = true;
  }
}

void NodeReader::check_all_read() const {
  for (size_t i = 0; i < node_.attributes.size(); ++i) {
    if (!attribute_was_read_[i]) {
      throw unsupported("the attribute '{}' is not supported in opset {}", node_.attributes[i].name, opset_);
    }
  }
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (has_input(i) && !input_was_read_[i]) {
      throw invalid_model("input {}, '{}', is one too many in opset {}", i, node_.inputs[i], opset_);
    }
  }
}

int to_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) throw invalid_model("a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int64_t> to_integers(const Shape& list, std::string_view what) {
  std::vector<int64_t> integers;
  for (const Expr& element : list) {
    std::optional<int64_t> integer = expr::simplify(element).as_integer();
    if (!integer) throw unsupported("{} must be constant, but depends on a dimension", what);
    integers.push_back(*integer);
  }
  return integers;
}

}  // namespace tilery::onnx
