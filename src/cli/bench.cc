#include <algorithm>
#include <chrono>
#include <cmath>
#include <iostream>
#include <numeric>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::cli {
namespace {

using Clock = std::chrono::steady_clock;
using runtime::Tensor;

// When the number of runs is left to the clock.
constexpr size_t kFewestRuns = 5;
constexpr size_t kMostRuns = 1'000'000;

double milliseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

double time_one_run(const runtime::Model& model, std::span<const runtime::TensorView> inputs) {
  const auto start = Clock::now();
  model.run(inputs);
  return milliseconds_since(start);
}

struct FirstCall {
  std::vector<Tensor> inputs;
  double milliseconds;
};

FirstCall first_call(const runtime::Model& model, std::vector<Tensor> inputs) {
  const double milliseconds = time_one_run(model, views_of(inputs));
  return {std::move(inputs), milliseconds};
}

FirstCall first_call_with_seeded_inputs(const runtime::Model& model,
                                        const std::map<std::string, int64_t>& dims) {
  double milliseconds = 0;
  std::vector<Tensor> inputs = accepted_seeded_inputs(
      model.signature(), dims, [&](auto views) { milliseconds = time_one_run(model, views); });
  return {std::move(inputs), milliseconds};
}

std::vector<double> measure(const runtime::Model& model, const std::vector<Tensor>& inputs,
                            const BenchCommand& command) {
  const auto views = views_of(inputs);
  for (int i = 0; i < command.warmup; ++i) model.run(views);
  std::vector<double> times;
  const auto start = Clock::now();
  const auto wants_more = [&] {
    if (command.runs > 0) return times.size() < command.runs;
    return times.size() < kFewestRuns ||
           (times.size() < kMostRuns && milliseconds_since(start) < 1000 * command.seconds);
  };
  while (wants_more()) times.push_back(time_one_run(model, views));
  return times;
}

using Figures = std::vector<std::pair<std::string_view, double>>;

Figures summarize(std::vector<double> times) {
  std::ranges::sort(times);
  const size_t count = times.size();
  const double mean = std::accumulate(times.begin(), times.end(), 0.0) / static_cast<double>(count);
  double squares = 0;
  for (const double time : times) squares += (time - mean) * (time - mean);
  return {{"median", (times[(count - 1) / 2] + times[count / 2]) / 2},
          {"mean", mean},
          {"min", times.front()},
          {"max", times.back()},
          {"std", std::sqrt(squares / static_cast<double>(count))},
          {"p99", times[(count * 99 - 1) / 100]}};
}

}  // namespace

void bench(const BenchCommand& command) {
  const auto start = Clock::now();
  const runtime::Model model(std::make_shared<runtime::Artifact>(command.artifact), command.options);
  const double load_time = milliseconds_since(start);
  const FirstCall first = command.inputs.empty() ? first_call_with_seeded_inputs(model, command.dims)
                                                 : first_call(model, read_inputs(model, command.inputs));
  const std::vector<double> times = measure(model, first.inputs, command);
  Figures figures = summarize(times);
  figures.emplace_back("load", load_time);
  figures.emplace_back("first_call", first.milliseconds);

  if (command.json) {
    const auto member = [](const auto& figure) {
      return fmt::format(R"("{}_ms": {:.6f})", figure.first, figure.second);
    };
    std::cout << fmt::format(R"({{"version": 1, "runs": {}, "threads": {}, {}}})", times.size(),
                             model.threads(), comma_list(figures, member))
              << '\n';
    return;
  }
  for (size_t i = 0; i < first.inputs.size(); ++i) {
    std::cout << fmt::format("{:<11} {} {}\n", "input", printable(model.signature().inputs[i].name),
                             shape_text(first.inputs[i].shape()));
  }
  std::cout << fmt::format("{:<11} {}\n{:<11} {}\n", "threads", model.threads(), "runs", times.size());
  for (const auto& [name, milliseconds] : figures)
    std::cout << fmt::format("{:<11} {:.3f} ms\n", name, milliseconds);
}

}  // namespace tilery::cli
