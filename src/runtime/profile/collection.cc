#include "runtime/profile/collection.h"

#include <cmath>
#include <mutex>
#include <thread>

#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

// Nothing else may be using the pool. No thread takes a second iteration, since each waits for all in its
// first.
void on_each_thread(ThreadPool& pool, const std::function<void()>& job) {
  std::atomic<int> awaited = pool.threads();
  std::mutex mutex;
  std::exception_ptr failure;
  auto attend = [&] {
    try {
      job();
    } catch (...) {
      const std::scoped_lock lock(mutex);
      failure = std::current_exception();
    }
    for (--awaited; awaited > 0;) std::this_thread::yield();
  };
  const KernelTask task = [](void* closure, int64_t, int64_t, void*) {
    (*static_cast<decltype(attend)*>(closure))();
    return 0;
  };
  ParallelContext parallel(pool);
  const KernelContext* context = parallel.with_scratch(0);
  context->parallel_for(context, task, &attend, pool.threads());
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

Collection::Collection(Collector& collector, std::vector<std::string> devices, const Model& model,
                       std::span<const TensorView> inputs, const ProfileOptions& options)
    : threads_(model.threads(), model.thread_pool().spins()),
      context_{std::move(devices), [this](const auto& job) { on_each_thread(threads_, job); }},
      collector_(&collector),
      configuration_(collector.init(context_)),
      runner_(model, threads_, inputs, options.poll) {}

void Merger::merge(const Metrics& collected, Metrics& into) {
  for (const auto& [given_name, metric] : collected) {
    const std::string name = printable(given_name);
    if (metric.kind != Metric::Kind::Text && !std::isfinite(metric.number()))
      throw invalid_input("a collector's metric '{}' is {}", name, metric.number());
    if (taken_.emplace(name, metric.kind).first->second != metric.kind)
      throw invalid_input("a collector's metric '{}' is not of the same kind as the rest of its column",
                          name);
    if (!into.emplace(name, metric).second)
      throw invalid_input("a collector's metric '{}' has a name that is taken", name);
  }
}

}  // namespace tilery::runtime
