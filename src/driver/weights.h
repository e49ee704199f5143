#pragma once

#include "driver/kernel_set.h"
#include "graph/value.h"

namespace tilery::driver {

// The model's weights, and recipes for those derived from them: folded, transposed, packed. A derived weight
// is computed by native code when it is written, and dropped after its last use, so few are in memory at
// once.
class Weights {
 public:
  using Id = int;

  // The arguments are as for KernelSet.
  Weights(std::string title, KernelPolicy policy)
      : kernels_(std::move(title), {target::reproducible_host()}, std::move(policy)) {}

  Id add_stored(graph::Storage storage);
  // The outputs of `function`, given a weight for each of its inputs.
  std::vector<Id> add_derived(loop::Function function, std::vector<Id> inputs);

  // Keeps a weight, and returns its index.
  using Sink = std::function<int(Bytes)>;
  // Gives these weights to `add`, and returns the index of each.
  std::vector<int> write(std::span<const Id> wanted, const Sink& add, Journal& journal, double done_before,
                         double done_after);

 private:
  struct Recipe {
    KernelUse use;
    std::vector<Id> inputs;
    std::vector<Id> outputs;
  };

  struct Weight {
    std::optional<graph::Storage> storage;
    int recipe = -1;
  };

  class Evaluator;

  KernelSet kernels_;
  std::vector<Recipe> recipes_;
  std::vector<Weight> weights_;
};

}  // namespace tilery::driver
