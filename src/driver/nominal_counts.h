#pragma once

#include <map>
#include <unordered_map>

#include "loop/count.h"
#include "passes/group.h"

namespace tilery::driver {

// The floating-point operations of a model as it was written: those of each node's reference computation.
// They are kept by the names of the user's nodes, which outlive the passes.
class NominalCounts {
 public:
  using Shares = std::unordered_map<const passes::Group*, std::optional<loop::Count>>;

  explicit NominalCounts(const graph::Graph& imported);

  // Gives each node's count to one of the kernels that came from it, so a run's calls sum to the model's
  // count whatever branches it takes.
  Shares share_out(const std::vector<passes::Group>& groups) const;

 private:
  using Path = std::vector<std::string>;  // the enclosing regions, and then a node

  void add_scope(const graph::Graph& graph, const Path& scope);
  const std::optional<loop::Count>& count_of(const graph::Node& node);
  void share_out(const std::vector<passes::Group>& groups, const Path& scope, Shares& shares) const;

  struct Counted {
    graph::Operator op;
    std::vector<graph::TensorType> inputs;
    std::optional<loop::Count> count;
  };

  std::map<Path, std::optional<loop::Count>> counts_;
  // Layers repeat. The key is a hash of the operator's name and the sizes of its result.
  std::unordered_multimap<size_t, Counted> counted_;
};

}  // namespace tilery::driver
