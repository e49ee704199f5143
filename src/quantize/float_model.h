#pragma once

#include <unordered_map>
#include <unordered_set>

#include "onnx/import.h"
#include "quantize/samples.h"

namespace tilery::quantize {

using onnx::NodeProto;

// Whether it is one of these operators of the standard domain.
bool is_one_of(const NodeProto& node, std::initializer_list<std::string_view> op_types);
// Empty if it is left out.
std::string_view input_of(const NodeProto& node, size_t position);
int64_t integer_attribute(const NodeProto& node, std::string_view name, int64_t otherwise);
float real_attribute(const NodeProto& node, std::string_view name, float otherwise);

struct Constant {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

// Answers questions about the main graph of the model that is to be quantised.
class FloatModel {
 public:
  FloatModel(const onnx::ModelFile& file, const onnx::ModelProto& proto, const Samples& samples);

  // Those that the outputs need, each after those that it reads.
  const std::vector<const NodeProto*>& nodes() const { return nodes_; }
  bool is_output(std::string_view tensor) const { return outputs_.contains(tensor); }
  // Null if anything else reads the tensor too, or if it is an output.
  const NodeProto* only_reader(std::string_view tensor) const;
  bool is_constant(std::string_view tensor) const { return constants_.contains(tensor); }

  // These two know the operands of layers, and of what may follow one as a part of it.
  const graph::TensorType& type_of(std::string_view tensor) const { return values_.at(tensor).type(); }
  // Empty unless it is a float32 constant with elements.
  std::optional<Constant> constant(std::string_view tensor) const;

 private:
  void find_constants(const onnx::GraphProto& graph);
  void import_operands();

  const onnx::ModelFile& file_;
  const Samples& samples_;
  std::vector<const NodeProto*> nodes_;
  std::unordered_set<std::string_view> outputs_;
  std::unordered_set<std::string_view> constants_;
  std::unordered_multimap<std::string_view, const NodeProto*> readers_;
  graph::Graph imported_;
  std::unordered_map<std::string_view, graph::Value> values_;
};

}  // namespace tilery::quantize
