#pragma once

#include <functional>

#include "runtime/model.h"

namespace tilery::runtime {

// Runs a model again and again on the same inputs, with a VM of its own whose calls can be watched.
class Runner final : private OutputAllocator {
 public:
  // `poll` may throw to end the profiling.
  Runner(const Model& model, ThreadPool& threads, std::span<const TensorView> inputs,
         std::function<void()> poll)
      : signature_(model.signature()),
        vm_(model.executable(), threads),
        inputs_(inputs),
        poll_(std::move(poll)) {}

  void run(CallHook hook = {}) {
    poll();
    outputs_.clear();
    vm_.set_call_hook(std::move(hook));
    vm_.run(inputs_, *this);
  }

  void warm_up(int runs) {
    for (int i = 0; i < runs; ++i) run();
  }

  void poll() override {
    if (poll_) poll_();
  }

  // Those of the last run.
  const std::vector<Tensor>& outputs() const { return outputs_; }

 private:
  void* allocate(size_t output, std::span<const int64_t> shape) override {
    return outputs_.emplace_back(signature_.outputs[output].dtype, shape).bytes().data();
  }

  const Signature& signature_;
  Vm vm_;
  std::span<const TensorView> inputs_;
  std::function<void()> poll_;
  std::vector<Tensor> outputs_;
};

}  // namespace tilery::runtime
