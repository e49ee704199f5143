#pragma once

#include <optional>

#include "runtime/gpu/gpu.h"
#include "runtime/profile/event_set.h"
#include "runtime/profile/report.h"

namespace tilery::runtime {

// PAPI's counters on one CUDA device at a time.
class CudaCounters {
 public:
  static bool counts_on(const std::string& device) { return device.starts_with("cuda"); }
  // Empty if PAPI has none of them.
  static std::vector<std::string> default_events();

  explicit CudaCounters(std::vector<std::string> events) : events_(std::move(events)) {}

  void start(const std::string& device);
  Metrics stop();

 private:
  std::vector<long long> read() const;

  std::vector<std::string> events_;
  const Gpu* gpu_ = nullptr;
  std::optional<EventSet> set_;
  std::vector<long long> before_;
};

}  // namespace tilery::runtime
