#pragma once

#include "onnx/options.h"
#include "onnx/structured.h"
#include "onnx/tensor_reader.h"
#include "support/error.h"

namespace tilery::onnx {

inline constexpr int kOldestOpset = 6;
inline constexpr int kNewestOpset = 27;

// Whether the importer knows the node's operator.
bool has_converter(const NodeProto& node, const CustomOperators& custom);
bool is_custom(const NodeProto& node, const CustomOperators& custom);
Error unknown_operator(const NodeProto& node);

// What converting a node needs besides the node.
struct NodeContext {
  int opset;
  TensorReader& tensors;
  const CustomOperators& custom;
  SubgraphImporter import;
};

// For a node that has a converter. Returns its first outputs.
Data convert_node(graph::Builder& g, const NodeProto& node, const Data& inputs, const NodeContext& context);

}  // namespace tilery::onnx
