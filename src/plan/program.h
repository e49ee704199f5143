// What the pipeline hands to planning: tensors, and steps in the order in which they run.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "expr/buffer.h"
#include "expr/expr.h"
#include "loop/count.h"
#include "runtime/bytecode.h"

namespace tilery::plan {

// A position in `Entry::tensors`.
using TensorId = int;

// Where a tensor's elements come from.
struct Input {          // the caller
  size_t position = 0;  // in `Entry::inputs`
};
struct Temporary {};  // the first call or transfer that names it
struct Result {};     // a branch or a loop
struct Weight {
  int index;  // from ArtifactWriter::add_weight
};
struct Alias {
  TensorId of;  // an earlier tensor, whose elements this one shows under another shape
};

struct Tensor {
  DType dtype;
  expr::Shape shape;
  std::variant<Input, Temporary, Result, Weight, Alias> source;
  int64_t device = 0;  // a position in `Program::devices`

  expr::Expr bytes() const { return size_in_bytes(expr::Buffer("", dtype, shape)); }
};

struct NamedTensor {
  std::string name;
  TensorId tensor;
};

// What a call costs, for the profiler. A count of operations is empty if it depends on the data.
struct Work {
  std::optional<loop::Count> operations;
  std::optional<loop::Count> nominal_operations;
  expr::Expr bytes = 0;
  bool is_float64 = false;
};

struct KernelCall {
  std::string symbol;
  std::vector<TensorId> arguments;  // inputs, then outputs, then workspaces
  std::vector<expr::Expr> dims;
  expr::Expr scratch_bytes = 0;     // for each worker
  std::vector<std::string> checks;  // status i + 1 means checks[i]
  std::vector<std::string> nodes;   // the model's nodes that the call computes

  std::vector<TensorId> results;  // the outputs among `arguments`
  Work work;
  int64_t device = 0;
  // On a GPU: its grids, and the number of blocks of each.
  std::vector<runtime::Launch> launches;
  std::vector<expr::Expr> blocks;
  // Of an external function, whose one check stands for every status. See graph::External.
  std::string backend;
  bool takes_handle = false;
};

// Copies a tensor to another device.
struct Transfer {
  TensorId from;
  TensorId to;
  std::vector<std::string> nodes;  // that computed it
};

// Something that sizes must satisfy. It is checked as soon as its variables have their values.
struct Assertion {
  expr::Expr condition;
  std::string message;
};

struct Step;

// A nested scope may use the tensors of those around it. Its results must be tensors that it computes itself.
struct Scope {
  std::vector<Assertion> assertions;
  std::vector<Step> steps;
  std::vector<TensorId> results;
};

// These three mirror the nodes of graph/control.h.
struct ReadSizes {
  TensorId tensor;
};

struct Branch {
  expr::Expr condition;
  std::array<Scope, 2> arms;
  std::vector<TensorId> results;
};

struct Loop {
  expr::Expr iteration;
  expr::Expr limit;
  expr::Expr proceeds;
  std::vector<TensorId> initial;
  Scope body;
  std::vector<TensorId> results;  // the body reads the carried values here, too
};

struct Step {
  std::variant<KernelCall, Transfer, ReadSizes, Branch, Loop> action;
  std::vector<expr::Expr> defines;  // the dimension variables that get their values here
  std::string place;                // how messages about these begin
};

// Expressions range over dimension variables, each of which is a whole axis of some input or is defined by an
// earlier step.
struct Entry {
  std::string name = "main";
  std::vector<Tensor> tensors;
  std::vector<NamedTensor> inputs;
  std::vector<NamedTensor> outputs;  // of any source, and possibly repeated
  Scope scope;

  // The tensor whose memory this one shows: itself, unless it is an alias.
  TensorId owner_of(TensorId id) const {
    while (const auto* alias = std::get_if<Alias>(&tensors[id].source)) id = alias->of;
    return id;
  }

  TensorId add(Tensor tensor) {
    tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(tensors.size()) - 1;
  }
};

// In the order of the text, nested scopes included.
void for_each_step(const Scope& scope, const std::function<void(const Step&)>& visit);
void for_each_call(const Scope& scope, const std::function<void(const KernelCall&)>& visit);

// Entries share kernels and weights.
struct Program {
  std::vector<Entry> entries;
  std::vector<runtime::VirtualDevice> devices{{}};  // the first is the host
  int64_t default_device = 0;
};

}  // namespace tilery::plan
