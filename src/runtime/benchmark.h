#pragma once

#include <functional>

#include "runtime/executor.h"
#include "runtime/timing.h"

namespace tilery::runtime {

struct BenchmarkOptions {
  TimingOptions timing;
  // Before every call, and outside its time, each of the model's threads reads this much other memory.
  size_t cache_flush_bytes = 0;
  // Every call also copies the inputs from the host's memory, and the outputs back to it.
  bool end_to_end = false;
  std::function<void()> before_repeat;
  std::function<void()> poll;  // called often, and may throw to end the benchmark
};

// What Runnable::benchmark does for a model that runs on these threads.
Timings benchmark(Executor& executor, ThreadPool& threads, const BenchmarkOptions& options);

}  // namespace tilery::runtime
