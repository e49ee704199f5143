#pragma once

#include "runtime/runnable.h"
#include "tune/job.h"

namespace tilery::tune {

// What each kernel computes at its first call in a run, and the run's outputs. An output alone could hide a
// wrong kernel, as the index of a maximum does.
class KernelResults {
 public:
  struct Difference {
    std::string kernel;  // empty for an output
    std::string message;
  };

  KernelResults(const runtime::Runnable& model, std::span<const runtime::TensorView> inputs, const Poll& poll,
                bool watches_kernels);

  // The first that reordering sums does not explain.
  std::optional<Difference> difference_from(const KernelResults& expected,
                                            std::optional<double> tolerance = {}) const;

 private:
  struct Result {
    std::string kernel;
    runtime::Tensor tensor;
  };

  std::vector<Result> results_;
};

}  // namespace tilery::tune
