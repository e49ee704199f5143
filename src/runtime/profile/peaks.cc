#include "runtime/profile/peaks.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "support/error.h"

namespace tilery::runtime {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int64_t kSmallestWorkingSet = 64 << 10;
constexpr int64_t kLargestWorkingSet = 256 << 20;
constexpr int64_t kComputeSteps = 1024;
// Long enough to hide the start of the threads, and short enough that some repeat goes undisturbed.
constexpr Seconds kShortestRepeat{0.002};

class PeakMeter {
 public:
  PeakMeter(const Model& model, int64_t source_bytes)
      : library_(model.artifact().code(model.variant())),
        context_(model.thread_pool()),
        tasks_(model.threads()),
        sink_(tasks_ * PeakKernel::kSinkFloatsPerTask) {
    const int64_t floats = std::max<int64_t>(source_bytes / sizeof(float), PeakKernel::kLeastSourceFloats);
    // Untouched pages would all be one page of zeros, which a cache holds.
    std::fill_n(reinterpret_cast<float*>(source_.reserve(floats * sizeof(float))), floats,
                PeakKernel::kSourceValue);
  }

  // Work for each second, in the fastest repeat.
  double best_rate(const PeakKernel& peak, int64_t steps, int repeats) {
    const KernelFunction kernel = library_.find(peak.symbol);
    int64_t passes = 1;
    double best = 0;
    while (repeats > 0) {
      const std::array<void*, 2> buffers{source_.data(), sink_.data()};
      const std::array dims{tasks_, passes, steps};
      const KernelContext* context = context_.with_scratch(0);
      const auto start = Clock::now();
      kernel(buffers.data(), dims.data(), context);
      const Seconds time = Clock::now() - start;
      if (time.count() > 0)
        best =
            std::max(best, static_cast<double>(tasks_ * passes * steps * peak.work_per_step) / time.count());
      if (time < kShortestRepeat) {
        passes *= 2;
      } else {
        --repeats;
      }
    }
    return best;
  }

 private:
  KernelLibrary library_;
  ParallelContext context_;
  int64_t tasks_;
  MemoryPool source_;
  std::vector<float> sink_;
};

}  // namespace

Peaks measure_peaks(const Model& model, const Notes& notes) {
  const int64_t step_bytes = notes.memory_peak.work_per_step;
  if (notes.compute_peak.work_per_step <= 0 || step_bytes <= 0 || step_bytes > kSmallestWorkingSet)
    throw unsupported("the artifact has no kernels that measure the peaks; compile the model again");
  const int64_t row_bytes = step_bytes * model.threads();
  const int64_t memory = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  const int64_t largest = std::clamp(memory / 8, kSmallestWorkingSet, kLargestWorkingSet);

  PeakMeter meter(model, std::max(largest, row_bytes));
  Peaks peaks{meter.best_rate(notes.compute_peak, kComputeSteps, 100)};
  for (int64_t size = kSmallestWorkingSet; size <= largest; size *= 4)
    peaks.bytes[size] = meter.best_rate(notes.memory_peak, std::max<int64_t>(size / row_bytes, 1), 15);
  return peaks;
}

}  // namespace tilery::runtime
