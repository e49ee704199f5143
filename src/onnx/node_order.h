#pragma once

#include <string>

#include "onnx/proto.h"

namespace tilery::onnx {

// The node's name, or failing that its first output's.
std::string_view name_of(const NodeProto& node);
// "node 'conv1' (Conv)"
std::string describe(const NodeProto& node);

// The nodes that the tensors `wanted` depend on, each after those that it reads, and otherwise in the file's
// order. Throws InvalidModel for a cycle, and for a tensor that is defined twice, or never and not perhaps
// outside.
std::vector<const NodeProto*> needed_nodes(const GraphProto& graph,
                                           const std::vector<std::string_view>& wanted,
                                           bool sees_outer_names);

}  // namespace tilery::onnx
