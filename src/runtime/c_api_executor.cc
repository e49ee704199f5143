#include "runtime/benchmark.h"
#include "runtime/c_api_support.h"

using namespace tilery::runtime;
using namespace tilery::runtime::c_api;

struct tilery_executor {
  Executor executor;
  std::vector<double> results;
  tilery_timings timings;
};

namespace {

template <class Handle>
auto& executor_of(Handle* handle) {
  return non_null(handle, "executor")->executor;
}

BenchmarkOptions benchmark_options_from(const tilery_benchmark_options* given) {
  const tilery_benchmark_options options = read_options(given, "tilery_benchmark_options");
  const auto or_default = [](int64_t value, int64_t fallback) { return value != 0 ? value : fallback; };
  return {.timing = {.number = or_default(options.number, 5),
                     .repeat = or_default(options.repeat, 5),
                     .min_repeat_ms = options.min_repeat_ms,
                     .cooldown_interval_ms = options.cooldown_interval_ms,
                     .repeats_to_cooldown = or_default(options.repeats_to_cooldown, 1)},
          .cache_flush_bytes = options.cache_flush_bytes,
          .end_to_end = options.end_to_end != 0};
}

}  // namespace

tilery_status tilery_executor_create(const tilery_model* model, tilery_executor** executor) {
  return create(executor, "executor", [&] { return new tilery_executor{Executor(model_of(model))}; });
}

void tilery_executor_free(tilery_executor* executor) { delete executor; }

tilery_status tilery_executor_input_index(const tilery_executor* executor, const char* name, size_t* index) {
  return guarded(
      [&] { *non_null(index, "index") = executor_of(executor).input_index(non_null(name, "name")); });
}

tilery_status tilery_executor_output_index(const tilery_executor* executor, const char* name, size_t* index) {
  return guarded(
      [&] { *non_null(index, "index") = executor_of(executor).output_index(non_null(name, "name")); });
}

tilery_status tilery_executor_set_input(tilery_executor* executor, size_t index,
                                        const tilery_tensor_ref* source) {
  return guarded([&] { executor_of(executor).set_input(index, view_of(*non_null(source, "source"))); });
}

tilery_status tilery_executor_set_input_zero_copy(tilery_executor* executor, size_t index,
                                                  const tilery_tensor* tensor) {
  return guarded([&] { executor_of(executor).set_input_zero_copy(index, non_null(tensor, "tensor")->held); });
}

tilery_status tilery_executor_set_output_zero_copy(tilery_executor* executor, size_t index,
                                                   const tilery_tensor* tensor) {
  return guarded([&] {
    executor_of(executor).set_output_zero_copy(index, tensor ? std::optional(tensor->held) : std::nullopt);
  });
}

tilery_status tilery_executor_run(tilery_executor* executor) {
  return guarded([&] { executor_of(executor).run(); });
}

tilery_status tilery_executor_get_input(const tilery_executor* executor, size_t index,
                                        tilery_tensor** tensor) {
  return create(tensor, "tensor", [&] { return new tilery_tensor{executor_of(executor).input(index)}; });
}

tilery_status tilery_executor_get_output(const tilery_executor* executor, size_t index,
                                         tilery_tensor** tensor) {
  return create(tensor, "tensor", [&] { return new tilery_tensor{executor_of(executor).output(index)}; });
}

tilery_status tilery_executor_benchmark(tilery_executor* executor, const tilery_benchmark_options* options,
                                        const tilery_timings** timings) {
  return create(timings, "timings", [&] {
    Timings measured =
        executor_of(executor).model().benchmark(executor_of(executor), benchmark_options_from(options));
    executor->results = std::move(measured.results);
    executor->timings = {.results = executor->results.data(),
                         .repeat = executor->results.size(),
                         .number = measured.number,
                         .mean = measured.mean,
                         .median = measured.median,
                         .min = measured.min,
                         .max = measured.max,
                         .std = measured.std,
                         .p99 = measured.p99};
    return &executor->timings;
  });
}
