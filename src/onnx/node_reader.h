#pragma once

#include "graph/builder.h"
#include "onnx/proto.h"

namespace tilery::onnx {

using graph::Axes;
using graph::Expr;
using graph::Shape;
using graph::Value;
using graph::Values;

class TensorReader;

// A converter's view of one ONNX node. It notes what is read, so that nothing in the node can be ignored
// silently. Accessors without a default throw InvalidModel when the node lacks what they ask for.
class NodeReader {
 public:
  // `inputs` is undefined where the node leaves one out.
  NodeReader(graph::Builder& builder, const NodeProto& node, Values inputs, int opset, TensorReader& tensors);

  int opset() const { return opset_; }
  const std::vector<AttributeProto>& attributes() const { return node_.attributes; }
  size_t input_count() const { return inputs_.size(); }
  std::string_view first_output() const { return node_.outputs.empty() ? "" : node_.outputs[0]; }
  size_t output_count() const { return node_.outputs.size(); }

  bool has_input(size_t i) const { return i < inputs_.size() && inputs_[i].defined(); }
  Value input(size_t i);
  Value optional_input(size_t i) { return has_input(i) ? input(i) : Value(); }
  Values all_inputs();
  // The elements of an integer input, as expressions of dimensions, or as numbers that must be known now.
  Shape input_sizes(size_t i);
  // A list that was the attribute `name` until it became input `i` in opset `moved_in`.
  std::optional<Shape> sizes_from(std::string_view name, size_t i, int moved_in);

  bool has(std::string_view name) const;
  int64_t integer(std::string_view name);
  int64_t integer(std::string_view name, int64_t otherwise) { return has(name) ? integer(name) : otherwise; }
  bool flag(std::string_view name, bool otherwise = false) { return integer(name, otherwise) != 0; }
  float real(std::string_view name, float otherwise);
  std::string_view text(std::string_view name);
  std::vector<std::string_view> texts(std::string_view name);
  std::vector<int64_t> integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  Value tensor(std::string_view name);
  const GraphProto& subgraph(std::string_view name);
  const TypeProto& type(std::string_view name);
  // A string that must be one of `choices`, of which the first is the default.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // The same, giving what the string stands for.
  template <class Meaning>
  Meaning choice(std::string_view name, std::initializer_list<std::pair<std::string_view, Meaning>> choices) {
    std::vector<std::string_view> spellings;
    for (const auto& [spelling, meaning] : choices) spellings.push_back(spelling);
    return choices.begin()[choose(name, spellings)].second;
  }
  // For an attribute that cannot change the results.
  void ignore(std::string_view name);

  // Throws if an attribute or an input was never read.
  void check_all_read() const;

 private:
  const AttributeProto& attribute(std::string_view name, AttributeProto::Type type);
  size_t choose(std::string_view name, std::span<const std::string_view> choices);

  graph::Builder& builder_;
  const NodeProto& node_;
  Values inputs_;
  int opset_;
  TensorReader& tensors_;
  std::vector<bool> input_was_read_;
  std::vector<bool> attribute_was_read_;
};

// An axis in [-rank, rank), made non-negative.
int to_axis(int64_t axis, int rank);
// Throws Unsupported if one of them depends on a dimension.
std::vector<int64_t> to_integers(const Shape& list, std::string_view what);

}  // namespace tilery::onnx
