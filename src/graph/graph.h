// The graph IR: nodes in an order in which they can run, over SSA values.
#pragma once

#include <utility>

#include "graph/operator.h"
#include "graph/value.h"
#include "support/role.h"

namespace tilery::graph {

struct Graph;

struct Node {
  Operator op;
  Values inputs;
  Values results;
  // The bodies of control flow. They see only their own inputs, so a pass treats each as a graph of its own.
  std::vector<Graph> regions;
  // The names of the nodes in the user's model that this one came from.
  std::vector<std::string> sources;
  // It reads only weights and is too large to interpret, so it runs as native code when the model is
  // compiled.
  bool derives_weights = false;
};

struct NamedValue {
  std::string name;
  Value value;
};

struct Graph {
  std::string name;
  std::vector<std::pair<std::string, std::string>> metadata;

  // The dimension variables that are axes of inputs. The nodes in graph/control.h define others.
  std::vector<Expr> dims;
  std::vector<Assertion> assertions;

  std::vector<NamedValue> inputs;
  std::vector<std::unique_ptr<Node>> nodes;
  std::vector<NamedValue> outputs;
  // One for each input and output, where the model's interface has sequences or optionals.
  std::vector<Role> input_roles;
  std::vector<Role> output_roles;
};

std::vector<TensorType> types_of(const Values& values);

// How messages refer to a node: "node 'conv1'".
std::string describe(const Node& node);

// Adds the node's reference computation to a function, given the buffers that hold its inputs.
std::vector<Buffer> compute(loop::Builder& b, const Node& node, Buffers inputs);

// The same, as a function of its own.
loop::Function function_of(const Node& node);

// The definition of the operator that made `value`, if it is of this kind.
template <class Definition>
const Definition* producer_as(const Value& value) {
  return value.producer() ? value.producer()->op.as<Definition>() : nullptr;
}

}  // namespace tilery::graph
