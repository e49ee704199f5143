#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "expr/expr.h"

namespace tilery::graph {
class Builder;
class Value;
struct Graph;
}  // namespace tilery::graph

namespace tilery::onnx {

class NodeReader;

// Returns the node's first outputs. It is an error if the model uses a later one, or one that is undefined.
using Converter = std::function<std::vector<graph::Value>(graph::Builder& g, NodeReader& node)>;
// By "domain::Type", or by type alone in the standard domain. They take the place of built-in ones.
using CustomOperators = std::map<std::string, Converter>;

struct ImportOptions {
  // By input name. A shape also gives its sizes to the named dimensions that other inputs share.
  std::map<std::string, std::vector<int64_t>> shapes;
  // By dimension name. A range of more than one size stays symbolic.
  std::map<std::string, expr::Interval> dims;
  // Any tensors of the model, in place of its outputs. The nodes and inputs that they do not need are left
  // out.
  std::vector<std::string> output_names;
  CustomOperators custom_ops;
};

}  // namespace tilery::onnx
