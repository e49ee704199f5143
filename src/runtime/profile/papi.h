#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "runtime/profile/collector.h"
#include "runtime/profile/cuda_counters.h"
#include "runtime/profile/event_set.h"

namespace tilery::runtime {

// "a; b" gives a and b.
std::vector<std::string> split_events(std::string_view list);

// Counts events of the CPU, on the calling thread and the workers, and of CUDA devices, with PAPI. That
// library is opened when the first collector is made, so the runtime does not depend on it.
class PapiCollector final : public Collector {
 public:
  // With no events, it takes those of TILERY_PAPI_CPU_METRICS and TILERY_PAPI_CUDA_METRICS, or else default
  // sets. An unknown event is an error. One that this machine cannot count is left out, and if that leaves
  // none, software events stand in.
  explicit PapiCollector(std::vector<std::string> events = {});
  PapiCollector(const PapiCollector& other)
      : events_(other.events_),
        warning_(other.warning_),
        wants_default_cuda_events_(other.wants_default_cuda_events_) {}
  PapiCollector& operator=(const PapiCollector&) = delete;

  const std::vector<std::string>& events() const { return events_; }
  // What was left out, and why; empty if nothing was.
  const std::string& warning() const { return warning_; }

  Metrics init(const CollectorContext& context) override;
  bool start(const std::string& device) override;
  Metrics stop() override;
  void close() noexcept override;

 private:
  // Each thread reads its own counters. PAPI lets threads inherit them only where the hardware has some.
  struct Counters {
    std::unique_ptr<EventSet> set;
    std::vector<long long> before, after;
  };
  void leave_out(const std::vector<std::string>& missing);
  Counters& own_counters() { return counters_.at(std::this_thread::get_id()); }

  std::vector<std::string> events_;
  std::string warning_;
  bool wants_default_cuda_events_ = false;

  const CollectorContext* context_ = nullptr;
  std::vector<std::string> cpu_events_;
  std::map<std::thread::id, Counters> counters_;
  std::optional<CudaCounters> cuda_;
  bool is_counting_cuda_ = false;
};

}  // namespace tilery::runtime
