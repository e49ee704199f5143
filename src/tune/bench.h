#pragma once

#include "runtime/rpc/connection.h"
#include "tune/job.h"

namespace tilery::tune {

// Seconds after which a job counts as hung: the first one, and those of a model whose time is known.
constexpr double kFirstTimeout = 600;
inline double timeout_for(double seconds_per_run) { return 10 + 50 * seconds_per_run; }

// Where, and on what, a model is run.
struct Setup {
  std::optional<std::string> remote;  // none for a child process
  runtime::rpc::ConnectOptions connection;
  int threads = 0;
  std::map<std::string, runtime::Tensor> inputs;  // none for seeded ones
  std::map<std::string, int64_t> sizes;           // of symbolic dimensions, in seeded inputs
};

// Does one model's jobs, in two steps that a fleet may take on different machines. Threads may share it.
class Bench {
 public:
  virtual ~Bench() = default;

  virtual std::vector<File> build(const Job& job, const Poll& poll) const = 0;
  virtual Outcome measure(const Job& job, std::span<const File> artifacts, const Setup& setup,
                          const Poll& poll) const = 0;
};

}  // namespace tilery::tune
