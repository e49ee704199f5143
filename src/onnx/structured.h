// Converters for the operators that take subgraphs, sequences or optionals.
#pragma once

#include <functional>
#include <map>

#include "onnx/datum.h"
#include "onnx/node_reader.h"

namespace tilery::onnx {

// Imports a subgraph, which sees the names around the node, and returns its outputs.
using SubgraphImporter = std::function<Data(graph::Builder&, const GraphProto&, const Data& inputs)>;

struct StructuredNode {
  NodeReader& reader;  // for attributes, and inputs that must be tensors
  const Data& inputs;
  SubgraphImporter import;

  // Marks the input as read. One that is left out is an undefined Value.
  Datum input(size_t i) const;
};

using StructuredConverter = Data (*)(graph::Builder& g, const StructuredNode& node);
using StructuredTable = std::map<std::string_view, StructuredConverter>;

StructuredTable control_flow_converters();
StructuredTable sequence_converters();
StructuredTable structured_attention_converters();

const StructuredTable& structured_converters();

// The one element of an integer or bool tensor, as a size.
Expr read_scalar(graph::Builder& g, const Value& tensor, std::string_view what);

}  // namespace tilery::onnx
