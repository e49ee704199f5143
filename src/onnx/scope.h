#pragma once

#include <unordered_map>
#include <unordered_set>

#include "onnx/convert_node.h"

namespace tilery::onnx {

// What all the scopes of one import share.
struct ImportContext {
  const ModelProto& model;
  TensorReader& tensors;
  const CustomOperators& custom;
  size_t nodes_imported = 0;
};

// The function that a node calls, if the model defines one.
const FunctionProto* function_called_by(const NodeProto& node, const ModelProto& model);

// The names of one graph, subgraph or call of a function, and the import of its nodes.
class Scope {
 public:
  Scope(ImportContext& context, graph::Builder& builder, const GraphProto& source);

  // The nodes to add, in order, for these names to be defined.
  std::vector<const NodeProto*> plan(const std::vector<std::string_view>& wanted);
  // After `plan`.
  bool is_used(std::string_view name) const { return used_.contains(name); }
  bool is_initializer(std::string_view name) const { return initializers_.contains(name); }

  void define(std::string_view name, Datum datum);
  void add_node(const NodeProto& node);
  Datum lookup(std::string_view name);

 private:
  Data convert(const NodeProto& node, const Data& inputs);
  Data import_subgraph(graph::Builder& builder, const GraphProto& source, const Data& inputs);
  Data call(const FunctionProto& function, const NodeProto& node, Data inputs);
  // Imports this nested scope's whole graph.
  Data run(const Scope& parent, const Data& inputs);
  NodeProto with_arguments(NodeProto node) const;

  ImportContext& context_;
  graph::Builder& builder_;
  const GraphProto& source_;
  Scope* outer_ = nullptr;  // whose names a subgraph sees
  int depth_ = 0;
  std::optional<int64_t> opset_;
  // Within a function: the attributes of the call, and the path that leads its nodes' names.
  std::vector<AttributeProto> arguments_;
  std::string prefix_;

  std::unordered_map<std::string_view, std::string_view> initializers_;
  std::unordered_set<std::string_view> used_;
  std::unordered_map<std::string_view, Datum> data_;
};

}  // namespace tilery::onnx
