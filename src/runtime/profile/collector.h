#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/profile/report.h"

namespace tilery::runtime {

// Where a collector's runs happen. It lasts until the collector is closed.
struct CollectorContext {
  std::vector<std::string> devices;
  // Calls a function once on each of the threads that run kernels, the caller among them.
  std::function<void(const std::function<void()>&)> on_each_thread;
};

// A source of metrics besides the clock. Each collector has runs of its own, so it disturbs neither the times
// nor other collectors. Every method is called on the thread that profiles.
class Collector {
 public:
  virtual ~Collector() = default;

  // Returns additions to the report's configuration. No worker thread has started yet.
  virtual Metrics init(const CollectorContext& context) = 0;
  // Returning false declines, and then `stop` is not called. Measurements do not nest.
  virtual bool start(const std::string& device) = 0;
  virtual Metrics stop() = 0;
  // Follows `init`, even after a failure.
  virtual void close() noexcept {}
};

}  // namespace tilery::runtime
