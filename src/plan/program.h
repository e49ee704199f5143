// What the pipeline hands to planning: tensors, and kernel calls in the order in which they run.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "expr/expr.h"

namespace tilery::plan {

// A position in `Entry::tensors`.
using TensorId = int;

// Where a tensor's elements come from.
struct Input {};      // the caller
struct Temporary {};  // the first call that names it
struct Weight {
  int index;  // from ArtifactWriter::add_weight
};
struct Alias {
  TensorId of;  // an earlier tensor, whose elements this one shows under another shape
};

struct Tensor {
  DType dtype;
  expr::Shape shape;
  std::variant<Input, Temporary, Weight, Alias> source;
};

struct NamedTensor {
  std::string name;
  TensorId tensor;
};

struct KernelCall {
  std::string symbol;
  std::vector<TensorId> arguments;  // inputs, then outputs, then workspaces
  std::vector<expr::Expr> dims;
  expr::Expr scratch_bytes = 0;     // for each worker
  std::vector<std::string> checks;  // status i + 1 means checks[i]
  std::vector<std::string> nodes;   // the model's nodes that the call computes
  std::string backend = "cpu";
};

// Something that the inputs' sizes must satisfy. It is checked before any kernel runs.
struct Assertion {
  expr::Expr condition;
  std::string message;
};

// Expressions range over dimension variables, each of which must be a whole axis of some input.
struct Entry {
  std::string name = "main";
  std::vector<Tensor> tensors;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;  // of any source, and possibly repeated
  std::vector<Assertion> assertions;
  std::vector<KernelCall> calls;

  TensorId add(Tensor tensor) {
    tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(tensors.size()) - 1;
  }
};

// Entries share kernels and weights.
struct Program {
  std::vector<Entry> entries;
};

}  // namespace tilery::plan
