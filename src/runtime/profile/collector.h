#pragma once

#include <span>
#include <string>

#include "runtime/profile/report.h"

namespace tilery::runtime {

// A source of metrics besides the clock. Each collector has runs of its own, so it disturbs neither the times
// nor other collectors. Every method is called on the thread that profiles.
class Collector {
 public:
  virtual ~Collector() = default;

  // Returns additions to the report's configuration. Worker threads start after this, so they inherit counters.
  virtual Metrics init(std::span<const std::string> devices) = 0;
  // Returning false declines, and then `stop` is not called. Measurements do not nest.
  virtual bool start(const std::string& device) = 0;
  virtual Metrics stop() = 0;
  // Follows `init`, even after a failure.
  virtual void close() noexcept {}
};

}  // namespace tilery::runtime
