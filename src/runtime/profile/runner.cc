#include "runtime/profile/runner.h"

#include <algorithm>

namespace tilery::runtime {

Runner::Runner(const Model& model, ThreadPool& threads, std::span<const TensorView> inputs,
               std::function<void()> poll)
    : signature_(model.signature()),
      device_(model.device()),
      vm_(model.executable(), threads),
      inputs_(inputs.begin(), inputs.end()),
      poll_(std::move(poll)),
      outputs_(signature_.outputs.size()) {
  if (&device_ == &cpu()) return;
  uploaded_.reserve(inputs_.size());
  for (TensorView& input : inputs_) {
    if (input.device == &device_) continue;
    uploaded_.emplace_back(input.dtype, input.shape, device_).copy_from(input);
    input = uploaded_.back().view();
  }
}

void Runner::run(CallHook hook) {
  poll();
  vm_.set_call_hook(std::move(hook));
  vm_.run(inputs_, *this);
}

void Runner::warm_up(int runs) {
  for (int i = 0; i < runs; ++i) run();
}

void Runner::poll() {
  if (poll_) poll_();
}

// Allocating on a GPU takes longer than many a kernel, so the last run's memory serves again.
void* Runner::allocate(size_t output, std::span<const int64_t> shape) {
  Tensor& tensor = outputs_[output];
  if (!tensor.bytes().data() || !std::ranges::equal(tensor.shape(), shape))
    tensor = Tensor(signature_.outputs[output].dtype, shape, device_);
  return tensor.bytes().data();
}

}  // namespace tilery::runtime
