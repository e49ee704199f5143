#pragma once

#include <functional>

#include "runtime/model.h"

namespace tilery::runtime {

// Runs a model again and again on the same inputs, with a VM of its own whose calls can be watched. As with
// an executor, the tensors are on the model's device.
class Runner final : private OutputAllocator {
 public:
  // `poll` may throw to end the profiling.
  Runner(const Model& model, ThreadPool& threads, std::span<const TensorView> inputs,
         std::function<void()> poll);

  void run(CallHook hook = {});
  void warm_up(int runs);
  void poll() override;

  // Those of the last run.
  const std::vector<Tensor>& outputs() const { return outputs_; }
  Traffic traffic() const { return vm_.traffic(); }

 private:
  void* allocate(size_t output, std::span<const int64_t> shape) override;
  const Device* device_of(size_t) const override { return unless_host(device_); }

  const Signature& signature_;
  const Device& device_;
  Vm vm_;
  std::vector<TensorView> inputs_;
  std::function<void()> poll_;
  std::vector<Tensor> uploaded_;
  std::vector<Tensor> outputs_;
};

}  // namespace tilery::runtime
