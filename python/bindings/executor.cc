#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>

#include <atomic>

#include "runtime.h"
#include "runtime/benchmark.h"

namespace tilery::python {
namespace {

using namespace runtime;

// Without the GIL, two threads could corrupt an executor. The second gets an exception instead.
class GuardedExecutor {
 public:
  explicit GuardedExecutor(std::shared_ptr<const Runnable> model) : executor_(std::move(model)) {}

  template <class Body>
  auto use(Body body) {
    return without_gil([&] {
      if (in_use_.exchange(true)) throw invalid_input("the executor is in use; give each thread its own");
      const Release release{in_use_};
      return body(executor_);
    });
  }

 private:
  struct Release {
    ~Release() { in_use = false; }
    std::atomic<bool>& in_use;
  };

  Executor executor_;
  std::atomic<bool> in_use_ = false;
};

void set_input(GuardedExecutor& self, size_t index, const Tensor& tensor) {
  self.use([&](Executor& executor) { executor.set_input(index, tensor); });
}

void set_input_array(GuardedExecutor& self, size_t index, const nb::bytes& dtype, nb::handle array) {
  const BorrowedArray source(dtype_of(dtype), array);
  self.use([&](Executor& executor) { executor.set_input(index, source.view()); });
}

void set_input_zero_copy(GuardedExecutor& self, size_t index, const Tensor& tensor) {
  self.use([&](Executor& executor) { executor.set_input_zero_copy(index, tensor); });
}

void set_output_zero_copy(GuardedExecutor& self, size_t index, const std::optional<Tensor>& tensor) {
  self.use([&](Executor& executor) { executor.set_output_zero_copy(index, tensor); });
}

void run_executor(GuardedExecutor& self) {
  self.use([](Executor& executor) { executor.run(SignalPoll()); });
}

Tensor input(GuardedExecutor& self, size_t index) {
  return self.use([&](const Executor& executor) { return executor.input(index); });
}

Tensor output(GuardedExecutor& self, size_t index) {
  return self.use([&](const Executor& executor) { return executor.output(index); });
}

nb::tuple measure(GuardedExecutor& self, int64_t warmup, int64_t number, int64_t repeat, double min_repeat_ms,
                  double cooldown_interval_ms, int64_t repeats_to_cooldown, size_t cache_flush_bytes,
                  bool end_to_end, nb::handle before_repeat) {
  BenchmarkOptions options{.timing = {.warmup = warmup,
                                      .number = number,
                                      .repeat = repeat,
                                      .min_repeat_ms = min_repeat_ms,
                                      .cooldown_interval_ms = cooldown_interval_ms,
                                      .repeats_to_cooldown = repeats_to_cooldown},
                           .cache_flush_bytes = cache_flush_bytes,
                           .end_to_end = end_to_end,
                           .poll = SignalPoll()};
  if (!before_repeat.is_none()) {
    options.before_repeat = [before_repeat] {
      const nb::gil_scoped_acquire acquired;
      before_repeat();
    };
  }
  const Timings timings =
      self.use([&](Executor& executor) { return executor.model().benchmark(executor, options); });
  nb::list results;
  for (const double result : timings.results) results.append(result);
  return nb::make_tuple(
      results, timings.number,
      nb::make_tuple(timings.mean, timings.median, timings.min, timings.max, timings.std, timings.p99));
}

}  // namespace

void bind_executor(nb::module_& module) {
  const nb::arg required;
  const auto may_be_none = nb::arg().none();
  nb::class_<GuardedExecutor>(module, "Executor")
      .def(nb::init<std::shared_ptr<const Runnable>>())
      .def("set_input", set_input)
      .def("set_input_array", set_input_array)
      .def("set_input_zero_copy", set_input_zero_copy)
      .def("set_output_zero_copy", set_output_zero_copy, required, may_be_none)
      .def("run", run_executor)
      .def("input", input)
      .def("output", output)
      .def("benchmark", measure, required, required, required, required, required, required, required,
           required, may_be_none);
}

}  // namespace tilery::python
