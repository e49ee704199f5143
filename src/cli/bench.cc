#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "support/text.h"

namespace tilery::cli {
namespace {

using runtime::Executor;

// Leaves the executor with inputs that the model accepts, and gives the time of the run that showed it.
double first_call(Executor& executor, const BenchCommand& command) {
  double seconds = 0;
  const auto run = [&](std::span<const runtime::TensorView> inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) executor.set_input(i, inputs[i]);
    seconds = executor.model().benchmark(executor, {.timing = {.warmup = 0}}).median;
  };
  if (command.inputs.empty()) {
    accepted_seeded_inputs(executor.model().signature(), command.dims, run);
  } else {
    run(views_of(read_inputs(executor.model(), command.inputs)));
  }
  return seconds;
}

struct Measurement {
  runtime::Timings timings;
  double load;
  double first_call;
  std::optional<uint64_t> peak_memory;

  std::vector<std::pair<std::string_view, double>> seconds() const {
    return {
        {"median", timings.median}, {"mean", timings.mean}, {"min", timings.min}, {"max", timings.max},
        {"std", timings.std},       {"p99", timings.p99},   {"load", load},       {"first_call", first_call}};
  }
};

std::string json_string(std::string_view text) { return nlohmann::json(printable(text)).dump(); }

void print_json(const runtime::Runnable& model, const Measurement& measured, bool end_to_end) {
  const auto member = [](const auto& figure) {
    return fmt::format(R"("{}_ms": {:.6f})", figure.first, 1000 * figure.second);
  };
  std::cout << fmt::format(
      R"({{"version": 1, "device": {}, "variant": {}, "threads": {}, "end_to_end": {}, "repeat": {}, "number": {}, {}, )"
      R"("peak_memory_bytes": {}}})"
      "\n",
      json_string(model.device_name()), json_string(model.variant_name()), model.threads(), end_to_end,
      measured.timings.results.size(), measured.timings.number, comma_list(measured.seconds(), member),
      measured.peak_memory ? std::to_string(*measured.peak_memory) : "null");
}

void print_table(const Executor& executor, const Measurement& measured, bool end_to_end) {
  const auto row = [](std::string_view name, const auto& value) {
    std::cout << fmt::format("{:<11} {}\n", name, value);
  };
  const runtime::Runnable& model = executor.model();
  for (size_t i = 0; i < model.signature().inputs.size(); ++i)
    row("input", printable(model.signature().inputs[i].name) + " " + shape_text(executor.input(i).shape()));
  row("device", model.device_name() + (end_to_end ? ", end to end" : ""));
  row("variant", printable(model.variant_name()));
  row("threads", model.threads());
  row("repeat", measured.timings.results.size());
  if (measured.timings.number > 1) row("number", measured.timings.number);
  for (const auto& [name, seconds] : measured.seconds()) row(name, fmt::format("{:.4f} ms", 1000 * seconds));
  if (measured.peak_memory) row("peak_memory", size_text(*measured.peak_memory));
}

}  // namespace

void bench(const BenchCommand& command) {
  const auto [model, load_seconds] = load(command.load);
  Executor executor(model);
  const double first = first_call(executor, command);
  // Read now, since later runs need no more, but flushing the caches does.
  const std::optional<uint64_t> peak = model->peak_memory();
  const Measurement measured{model->benchmark(executor, command.benchmark), load_seconds, first, peak};
  if (command.json) {
    print_json(*model, measured, command.benchmark.end_to_end);
  } else {
    print_table(executor, measured, command.benchmark.end_to_end);
  }
}

}  // namespace tilery::cli
