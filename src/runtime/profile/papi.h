#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/profile/collector.h"

namespace tilery::runtime {

class EventSet;

// "a; b" gives a and b.
std::vector<std::string> split_events(std::string_view list);

// Counts events of the CPU, on the calling thread and the workers, with PAPI. That library is opened when the
// first collector is made, so the runtime does not depend on it.
class PapiCollector final : public Collector {
 public:
  // With no events, it takes those of TILERY_PAPI_CPU_METRICS, or else a default set. An unknown event is an
  // error. One that this machine cannot count is left out, and if that leaves none, software events stand in.
  explicit PapiCollector(std::vector<std::string> events = {});
  ~PapiCollector() override;

  const std::vector<std::string>& events() const { return events_; }
  // What was left out, and why; empty if nothing was.
  const std::string& warning() const { return warning_; }

  Metrics init(std::span<const std::string> devices) override;
  bool start(const std::string& device) override;
  Metrics stop() override;
  void close() noexcept override;

 private:
  std::vector<std::string> events_;
  std::string warning_;
  std::unique_ptr<EventSet> running_;
  std::vector<long long> before_, after_;
};

}  // namespace tilery::runtime
