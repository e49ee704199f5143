#pragma once

#include "graph/builder.h"
#include "onnx/datum.h"
#include "onnx/import.h"
#include "onnx/proto.h"

namespace tilery::onnx {

// Gives the model's inputs their types, from what the model declares and what the user asks for.
class InputBinder {
 public:
  // Throws InvalidInput for an option that matches nothing in `inputs`, or that contradicts them.
  InputBinder(const std::vector<ValueInfoProto>& inputs, const ImportOptions& options);

  // Adds the input to the graph, with any dimension variables that it is the first to use.
  Datum add(graph::Builder& g, const ValueInfoProto& input);

 private:
  void bind_shape(const ValueInfoProto& input, const std::vector<int64_t>& sizes);
  graph::Shape shape_of(graph::Builder& g, const ValueInfoProto& input);

  const ImportOptions& options_;
  std::map<std::string, expr::Interval, std::less<>> ranges_;
  std::map<std::string_view, graph::Expr> variables_;
};

// Checks a datum against the type that a model declares for it: now if possible, or else when the graph runs.
void check_argument(graph::Builder& g, const ValueInfoProto& input, const Datum& argument);

}  // namespace tilery::onnx
