#include "runtime/benchmark.h"

#include <algorithm>
#include <optional>

#include "support/error.h"

namespace tilery::runtime {
namespace {

// Every thread reads the whole buffer, since each core has caches of its own.
class CacheFlusher {
 public:
  CacheFlusher(ThreadPool& pool, size_t bytes) : pool_(pool), context_(pool) {
    // Pages that were never written would all be the one page of zeros.
    memory_ = {storage_.reserve(bytes), bytes};
    std::ranges::fill(memory_, std::byte{1});
  }

  void flush() {
    const KernelContext* context = context_.with_scratch(0);
    context->parallel_for(context, read_all, &memory_, pool_.threads());
  }

 private:
  static int32_t read_all(void* closure, int64_t, int64_t, void*) {
    const auto memory = *static_cast<std::span<std::byte>*>(closure);
    const volatile std::byte* data = memory.data();
    for (size_t i = 0; i < memory.size(); i += kBufferAlignment) static_cast<void>(std::byte{data[i]});
    return 0;
  }

  ThreadPool& pool_;
  ParallelContext context_;
  MemoryPool storage_;
  std::span<std::byte> memory_;
};

// What an application does for each request. It has its own executor, to leave the caller's bindings alone.
class RoundTrip {
 public:
  explicit RoundTrip(const Executor& original)
      : executor_(original.shared_model()), outputs_(original.model().signature().outputs.size()) {
    for (size_t i = 0; i < original.model().signature().inputs.size(); ++i)
      inputs_.push_back(original.input(i).copy_to(cpu()));
  }

  void run(const std::function<void()>& poll) {
    for (size_t i = 0; i < inputs_.size(); ++i) executor_.set_input(i, inputs_[i]);
    executor_.run(poll);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Tensor& result = executor_.output(i);
      if (!outputs_[i] || !std::ranges::equal(outputs_[i]->shape(), result.shape()))
        outputs_[i].emplace(result.dtype(), result.shape());
      outputs_[i]->copy_from(result);
    }
  }

 private:
  Executor executor_;
  std::vector<Tensor> inputs_;
  std::vector<std::optional<Tensor>> outputs_;
};

}  // namespace

Timings benchmark(Executor& executor, ThreadPool& threads, const BenchmarkOptions& options) {
  check(options.timing);
  std::optional<RoundTrip> round_trip;
  if (options.end_to_end) round_trip.emplace(executor);

  // Nothing need wait for the device, since a run has finished when it returns.
  TimedFunction function{.before_repeat = options.before_repeat, .poll = options.poll};
  function.call = [&] {
    if (options.poll) options.poll();
    round_trip ? round_trip->run(options.poll) : executor.run(options.poll);
  };
  std::optional<CacheFlusher> flusher;
  if (options.cache_flush_bytes > 0) {
    flusher.emplace(threads, options.cache_flush_bytes);
    function.before_call = [&] { flusher->flush(); };
  }
  return time_calls(function, options.timing);
}

}  // namespace tilery::runtime
