// The nodes that the host program runs itself, in place of a kernel. Each may define dimension variables,
// which later nodes of its graph can use. The functions beside them are the way to make them.
#pragma once

#include <functional>

#include "graph/builder.h"

namespace tilery::graph {

// What they share. Their result types are given, not inferred, and they have no reference computation.
struct HostOperator {
  static constexpr Structure structure = Structure::Opaque;

  std::vector<TensorType> results;
  std::vector<Expr> defines;

  std::vector<TensorType> infer(Types, Assertions&) const { return results; }
  std::vector<Buffer> compute(loop::Builder&, Buffers, Types) const;
  bool operator==(const HostOperator&) const = default;
};

// (an int64 tensor): its elements become the variables. See Builder::read_sizes.
struct ReadSizes : HostOperator {
  static constexpr std::string_view name = "read_sizes";

  std::string attributes() const;
  bool operator==(const ReadSizes&) const = default;
};

// (the first region's inputs, the second region's inputs): the outputs of the first region if the condition
// holds, and otherwise those of the second. It defines the sizes in which they differ.
struct If : HostOperator {
  static constexpr std::string_view name = "if";

  Expr condition;

  std::string attributes() const;
  bool operator==(const If&) const = default;
};

// Its one region takes (carried values, other inputs) and gives (carried values, scanned values). The results
// are the last carried values, and the scanned ones stacked along a new first axis. It defines `iteration`,
// which ends as the number of iterations, and the sizes that change from one to the next.
struct Loop : HostOperator {
  static constexpr std::string_view name = "loop";

  size_t carried;
  Expr iteration;
  Expr limit;
  Expr proceeds;  // in terms of the region's dimensions, at the end of an iteration

  std::string attributes() const;
  bool operator==(const Loop&) const = default;
};

// Null for a node that becomes a kernel.
const HostOperator* as_host_operator(const Node& node);

// A body may use any value of the enclosing graphs, and may be called more than once.
using Arm = std::function<Values(Builder&)>;
// A condition that is known picks its arm now, and the other is never built.
Values branch(Builder& g, const Expr& condition, const Arm& then, const Arm& otherwise);

struct Iteration {
  Values carried;
  Values scanned;
  Expr proceeds = expr::boolean(true);
};
using LoopBody = std::function<Iteration(Builder&, const Expr& iteration, const Values& carried)>;
// Runs `limit` times at most. Returns the carried values and then the scanned ones.
Values repeat(Builder& g, const Expr& limit, const Values& initial, const LoopBody& body);

}  // namespace tilery::graph
