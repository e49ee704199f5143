#pragma once

#include "runtime/runnable.h"
#include "tune/job.h"

namespace tilery::tune {

// What each kernel computes at its first call in a run, and the run's outputs. An output alone could hide a
// wrong kernel, as the index of a maximum does.
class KernelResults final : private runtime::OutputAllocator {
 public:
  struct Difference {
    std::string kernel;  // empty for an output
    std::string message;
  };

  KernelResults(const runtime::Runnable& model, std::span<const runtime::TensorView> inputs, Poll poll,
                bool watches_kernels = true);

  // The first that reordering sums does not explain.
  std::optional<Difference> difference_from(const KernelResults& expected,
                                            std::optional<double> tolerance = {}) const;

 private:
  struct Result {
    std::string kernel;
    runtime::Tensor tensor;
  };

  void* allocate(size_t output, std::span<const int64_t> shape) override;
  void poll() override { poll_(); }
  bool observes() const override { return watches_kernels_; }
  void observe(const runtime::CallSite& site, DType dtype, Bytes result) override;

  const runtime::Runnable& model_;
  Poll poll_;
  bool watches_kernels_;
  std::vector<Result> results_;
  std::vector<Result> outputs_;
  std::map<int64_t, size_t> seen_;  // how many results of each kernel
};

}  // namespace tilery::tune
