// What the search asks to have measured, and the answer. Both can be packed, to travel to a fleet's workers.
#pragma once

#include "records/record.h"
#include "runtime/rpc/messages.h"
#include "support/error.h"

namespace tilery::records {
auto fields_of(runtime::RecordOf<Failure> auto& m) { return std::tie(m.stage, m.message, m.backtrace); }
}  // namespace tilery::records

namespace tilery::tune {

using runtime::RecordOf;

struct Assignment {
  std::string kernel;  // its symbol
  std::vector<std::string> steps;
};
auto fields_of(RecordOf<Assignment> auto& m) { return std::tie(m.kernel, m.steps); }

// Each variant is the whole model, in which the kernels that are not listed have their default schedules. So
// a candidate meets the caches, and the data, that it will meet in use.
struct Job {
  int64_t id = 0;
  std::vector<std::vector<Assignment>> variants;
  int64_t rounds = 1;   // in which the default and the variants take turns
  double timeout = 0;   // in seconds, for a run
  int64_t region = -1;  // see tune/partition/region_bench.h
};
auto fields_of(RecordOf<Job> auto& m) { return std::tie(m.id, m.variants, m.rounds, m.timeout, m.region); }

struct KernelTime {
  std::string kernel;
  double ratio = 1;    // over the default's
  double seconds = 0;  // of all its calls in a run
  int64_t calls = 0;
};
auto fields_of(RecordOf<KernelTime> auto& m) { return std::tie(m.kernel, m.ratio, m.seconds, m.calls); }

struct VariantTime {
  double ratio = 1;
  double seconds = 0;
  std::vector<KernelTime> kernels;
};
auto fields_of(RecordOf<VariantTime> auto& m) { return std::tie(m.ratio, m.seconds, m.kernels); }

// Where a job can fail.
namespace stage {
inline constexpr const char* kSchedule = "schedule";
inline constexpr const char* kBuild = "build";
inline constexpr const char* kLoad = "load";
inline constexpr const char* kRun = "run";
inline constexpr const char* kValues = "values";
// No candidate is at fault: the default model, or the device, failed.
inline constexpr const char* kDevice = "device";
}  // namespace stage

struct Outcome {
  int64_t id = 0;
  std::string device;
  VariantTime by_default;
  std::vector<VariantTime> variants;
  records::Failure failure;  // with no stage if all went well
  int64_t error_kind = 0;
  std::string culprit;  // the kernel that failed, if that is known

  bool has_failed() const { return !failure.stage.empty(); }
  Error error() const { return {static_cast<ErrorKind>(error_kind), failure.message}; }
};
auto fields_of(RecordOf<Outcome> auto& m) {
  return std::tie(m.id, m.device, m.by_default, m.variants, m.failure, m.error_kind, m.culprit);
}

// An error without a backtrace gets the caller's.
records::Failure failure_at(std::string stage, const Error& error);
Outcome failed(const Job& job, std::string stage, const Error& error);

// Called often during a wait, and may throw to end it.
using Poll = std::function<void()>;

// Builds and measures jobs, here or on a fleet.
class Measurer {
 public:
  virtual ~Measurer() = default;

  // How many jobs keep it busy.
  virtual size_t capacity() = 0;
  virtual void submit(const Job& job) = 0;
  // Waits for any of the jobs.
  virtual Outcome next(const Poll& poll) = 0;
  // Forgets them all.
  virtual void cancel() = 0;
};

}  // namespace tilery::tune
