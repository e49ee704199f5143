// What the handles of tilery/graph.hpp refer to.
#pragma once

#include "api/match_sizes.h"
#include "api/te_state.h"
#include "onnx/import.h"
#include "tilery/backends.hpp"
#include "tilery/graph.hpp"

namespace tilery::api {

// The passes use a graph up, and its shapes depend on its inputs'. So this is a way to make one.
struct GraphState {
  std::string name;
  onnx::Interface names;
  // Adds its nodes to another graph.
  std::function<onnx::Data(graph::Builder& g, const onnx::Data& arguments)> call;
  // Makes it a graph of its own.
  std::function<graph::Graph(const onnx::ImportOptions& options)> make;
  int depth = 0;  // of the calls within it
};

// Checks the number of arguments.
onnx::Data call(const GraphState& graph, graph::Builder& g, const onnx::Data& arguments);

// Completes a graph that has only tensors for inputs and outputs, by giving it its `make`.
Graph with_parameters(GraphState graph, const std::vector<Parameter>& parameters);

graph::Values tensors_of(const onnx::Data& data);

onnx::CustomOperators to_converters(const CustomOperators& custom);

// Its functions then throw only what the compiler catches.
backends::Backend with_internal_errors(backends::Backend backend);

// One operator of ONNX, with its attributes.
struct NodeRecipe {
  std::string type;
  std::string name;
  Attributes attributes;
  size_t outputs;   // zero for those that it always has
  size_t captured;  // how many of the inputs, at the end, are for its subgraphs

  onnx::Data add_to(graph::Builder& g, const onnx::Data& inputs) const;
};

}  // namespace tilery::api
