#pragma once

#include <unordered_map>

#include "graph/graph.h"

namespace tilery::graph {

// Appends to a graph. It checks each node by its shape rule and folds what is already known (see fold.h), so
// shape arithmetic has turned into dimension expressions by the time that a Reshape asks for it.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}

  const Graph& graph() const { return graph_; }

  Expr dimension(std::string name, expr::Interval range = {0, INT64_MAX});
  Value input(std::string name, TensorType type);
  void output(std::string name, Value value);

  // Later nodes and assertions come from these nodes of the user's model.
  void set_sources(std::vector<std::string> sources) { sources_ = std::move(sources); }

  const std::vector<std::string>& sources() const { return sources_; }

  // For an operator with one result.
  Value add(Operator op, Values inputs);
  Values add_node(Operator op, Values inputs, std::vector<Graph> regions = {});
  // A node that runs with the model even if its inputs are known.
  Value add_unfolded(Operator op, Values inputs);
  // Takes a node that is already typed. Returns its results; if they fold, the caller keeps the node.
  Values append(std::unique_ptr<Node>&& node);

  // A small tensor of expressions of dimensions, converted to its type. It is a constant if they all are.
  Value elements(TensorType type, std::vector<Expr> elements);

  // The elements of a small integer or bool tensor, as sizes. Those that are not known now become new
  // dimension variables, which get their values when the model runs; one outside `range` then fails the run.
  Shape read_sizes(const Value& tensor, expr::Interval range = {});

  // For control flow: a variable for a node to define, and a builder whose nodes have the same sources.
  Expr new_size(expr::Interval range = {0, INT64_MAX});
  Builder for_region(Graph& region) const;

  // See Assertions::require.
  void require(const Expr& condition, std::string message);

 private:
  std::unique_ptr<Node> make_node(Operator op, Values inputs);
  void keep(const Assertions& assertions);

  Graph& graph_;
  std::vector<std::string> sources_;
  std::unordered_map<Value, Shape> sizes_read_;
  int sizes_made_ = 0;
};

}  // namespace tilery::graph
