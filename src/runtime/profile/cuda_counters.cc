#include "runtime/profile/cuda_counters.h"

namespace tilery::runtime {

std::vector<std::string> CudaCounters::default_events() {
  // The second is a later spelling, and the third is for GPUs before Volta.
  for (const char* event : {"cuda:::sm__cycles_active.sum", "cuda:::sm__cycles_active:stat=sum",
                            "cuda:::event:elapsed_cycles_sm"}) {
    if (status_of_event(event) == EventStatus::Countable) return {event};
  }
  return {};
}

void CudaCounters::start(const std::string& device) {
  const Gpu* gpu = as_gpu(device_named(device));
  if (gpu != gpu_ || !set_) {
    gpu_ = gpu;
    std::vector<std::string> names;
    for (const std::string& event : events_) names.push_back(on_cuda_device(event, gpu->identity().index));
    gpu->as_current([&] { set_.emplace(names, /*ends_thread=*/false); });
  }
  before_ = read();
}

Metrics CudaCounters::stop() {
  const std::vector<long long> after = read();
  Metrics metrics;
  for (size_t i = 0; i < events_.size(); ++i) metrics[events_[i]] = Metric::count(after[i] - before_[i]);
  return metrics;
}

// Queued work would be counted for the wrong call.
std::vector<long long> CudaCounters::read() const {
  std::vector<long long> counts(events_.size());
  gpu_->synchronize();
  gpu_->as_current([&] { set_->read(counts); });
  return counts;
}

}  // namespace tilery::runtime
