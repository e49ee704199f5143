#pragma once

#include <deque>

#include "runtime/artifact.h"
#include "tune/bench.h"

namespace tilery::tune {

// Throws if the setup leaves a symbolic dimension without a size.
void check_sizes(const runtime::Signature& signature, const Setup& setup);
// The spelling of the best target for the machine that a setup runs on.
std::string target_of(const Setup& setup);

// Artifacts that should compute the same.
struct Contest {
  std::shared_ptr<const runtime::Artifact> by_default;
  std::span<const File> others;
  bool uses_gpu = false;
  bool has_same_kernels = true;    // whose results are then compared, as well as the outputs
  bool counts_only_calls = false;  // in a run's time
  std::optional<double> tolerance;
};

// Checks the others' values against the default's, and then times them all in turn.
Outcome measure(const Contest& contest, const Job& job, const Setup& setup, const Poll& poll);

// One job after another, so that no build disturbs a measurement.
class LocalMeasurer final : public Measurer {
 public:
  LocalMeasurer(const Bench& bench, Setup setup) : bench_(bench), setup_(std::move(setup)) {}

  size_t capacity() override { return 1; }
  void submit(const Job& job) override { jobs_.push_back(job); }
  Outcome next(const Poll& poll) override;
  void cancel() override { jobs_.clear(); }

 private:
  const Bench& bench_;
  Setup setup_;
  std::deque<Job> jobs_;
};

}  // namespace tilery::tune
