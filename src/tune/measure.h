#pragma once

#include "runtime/rpc/connection.h"
#include "tune/workbench.h"

namespace tilery::tune {

// Where, and on what, a model is run.
struct Setup {
  std::optional<std::string> remote;  // none for a child process
  runtime::rpc::ConnectOptions connection;
  int threads = 0;
  std::map<std::string, runtime::Tensor> inputs;  // none for seeded ones
  std::map<std::string, int64_t> sizes;           // of symbolic dimensions, in seeded inputs
};

// Throws if the setup leaves a symbolic dimension without a size.
void check_sizes(const runtime::Signature& signature, const Setup& setup);
// The spelling of the best target for the machine that a setup runs on.
std::string target_of(const Setup& setup);

// Checks the values of the job's artifacts against the default's, and then times them all in turn.
Outcome measure(const Workbench& bench, const Job& job, std::span<const File> artifacts, const Setup& setup,
                const Poll& poll);

// One job after another, so that no build disturbs a measurement.
class LocalMeasurer final : public Measurer {
 public:
  LocalMeasurer(const Workbench& bench, Setup setup) : bench_(bench), setup_(std::move(setup)) {}

  size_t capacity() override { return 1; }
  void submit(const Job& job) override { jobs_.push_back(job); }
  Outcome next(const Poll& poll) override;
  void cancel() override { jobs_.clear(); }

 private:
  const Workbench& bench_;
  Setup setup_;
  std::deque<Job> jobs_;
};

}  // namespace tilery::tune
