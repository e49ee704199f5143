#pragma once

#include "runtime/profile/collector.h"
#include "runtime/profile/profiler.h"
#include "runtime/profile/runner.h"

namespace tilery::runtime {

// One collector's turn, with threads of its own.
class Collection {
 public:
  Collection(Collector& collector, std::vector<std::string> devices, const Model& model,
             std::span<const TensorView> inputs, const ProfileOptions& options);

  Runner& runner() { return runner_; }
  const Metrics& configuration() const { return configuration_; }

  template <class Action>
  Metrics measure(const std::string& device, const Action& action) {
    const bool is_started = collector_->start(device);
    action();
    return is_started ? collector_->stop() : Metrics();
  }

 private:
  struct Close {
    void operator()(Collector* collector) const { collector->close(); }
  };

  ThreadPool threads_;
  CollectorContext context_;
  std::unique_ptr<Collector, Close> collector_;
  Metrics configuration_;
  Runner runner_;
};

// Keeps a report well formed, whatever a collector gives.
class Merger {
 public:
  void reserve(const Metrics& metrics) {
    for (const auto& [name, metric] : metrics) taken_.emplace(name, metric.kind);
  }

  void merge(const Metrics& collected, Metrics& into);

 private:
  std::map<std::string, Metric::Kind> taken_;
};

}  // namespace tilery::runtime
