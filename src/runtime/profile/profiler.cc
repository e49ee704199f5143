#include "runtime/profile/profiler.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <numeric>

#include "runtime/profile/collection.h"
#include "runtime/profile/roofline.h"
#include "runtime/profile/survey.h"
#include "runtime/profile/vta_log.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

using SteadyClock = std::chrono::steady_clock;

// Where the plan itself runs.
constexpr const char* kHost = "cpu0";

double microseconds(SteadyClock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

const Plan& plan_of(const Runnable& model) { return model.artifact().plan(model.variant()); }

const Kernel& kernel_at(const Model& model, size_t site) {
  return plan_of(model).kernels[plan_of(model).functions.front().sites[site].kernel];
}

const DeviceSet::Member& member_at(const Model& model, size_t site) {
  return model.devices().members()[plan_of(model).functions.front().sites[site].device];
}

std::string device_at(const Model& model, size_t site) { return member_at(model, site).device().name(); }

// For a measurement on the host to cover a GPU's kernel.
int32_t make_and_wait(const PendingCall& call) {
  const int32_t status = call.make();
  if (call.on_gpu) call.on_gpu->stream.synchronize();
  return status;
}

// In microseconds, by the GPU's own clock.
double time_on_gpu(const QueuedKernel& kernel) { return 1e6 * kernel.stream.time(kernel.launch); }

std::vector<std::string> devices_of(const Model& model) {
  std::vector<std::string> devices{kHost};
  for (const DeviceSet::Member& member : model.devices().members()) add_once(devices, member.device().name());
  return devices;
}

void require_same_calls(bool are_same) {
  if (!are_same)
    throw invalid_input("two runs made different calls: the inputs must not change while profiling");
}

// In microseconds.
struct Length {
  double typical = 0;
  double least = HUGE_VAL;
};

// The length of each part of a run: the VM's work and a call in turn, ending with the VM. A GPU's call counts
// for what its own clock says, and not for the wait.
std::vector<double> time_one_run(Runner& runner, size_t calls, VtaLog& log) {
  std::vector<double> parts(2 * calls + 1);
  parts.clear();  // and so into pages that are already touched
  SteadyClock::time_point last = SteadyClock::now();
  const auto end_part = [&] {
    const SteadyClock::time_point now = SteadyClock::now();
    parts.push_back(microseconds(now - std::exchange(last, now)));
  };
  runner.run([&](const PendingCall& call) {
    end_part();
    if (call.on_gpu) {
      log.start_call(parts.size() / 2);
      parts.push_back(time_on_gpu(*call.on_gpu));
      last = SteadyClock::now();
      return 0;
    }
    const int32_t status = call.make();
    end_part();
    return status;
  });
  end_part();
  log.stop();
  require_same_calls(parts.size() == 2 * calls + 1);
  return parts;
}

struct TypicalRun {
  std::vector<Length> parts;
  Traffic traffic;
};

// A typical length is the mean over the middle half of the runs. Those add up to a typical run, which medians
// do not: each would drop its own interruptions.
TypicalRun time_runs(Runner& runner, size_t calls, int runs, VtaLog& log) {
  struct Timeline {
    std::vector<double> parts;
    double whole;
    double copying;
  };
  std::vector<Timeline> timelines;
  for (int run = 0; run < runs; ++run) {
    std::vector<double> parts = time_one_run(runner, calls, log);
    const double whole = std::accumulate(parts.begin(), parts.end(), 0.0);
    timelines.push_back({std::move(parts), whole, runner.traffic().seconds});
  }
  std::ranges::sort(timelines, {}, &Timeline::whole);
  TypicalRun typical{std::vector<Length>(2 * calls + 1), {runner.traffic().copies, runner.traffic().bytes}};
  const int dropped = (runs + 1) / 4;  // at each end
  for (int run = 0; run < runs; ++run) {
    const double weight = run >= dropped && run < runs - dropped ? 1.0 / (runs - 2 * dropped) : 0;
    typical.traffic.seconds += weight * timelines[run].copying;
    for (size_t i = 0; i < typical.parts.size(); ++i) {
      typical.parts[i].least = std::min(typical.parts[i].least, timelines[run].parts[i]);
      typical.parts[i].typical += weight * timelines[run].parts[i];
    }
  }
  return typical;
}

Metrics describe(const Model& model, const SurveyedCall& call) {
  const Kernel& kernel = kernel_at(model, call.site);
  const std::vector<std::string>& nodes = plan_of(model).functions.front().sites[call.site].nodes;
  return {{column::kName, Metric::text(nodes.empty() ? kernel.symbol : comma_list(nodes, std::identity()))},
          {column::kKernel, Metric::text(kernel.symbol)},
          {column::kDevice, Metric::text(device_at(model, call.site))},
          {column::kCount, Metric::count(1)},
          {column::kShapes, Metric::text(call.shapes)},
          {column::kLiveBytes, Metric::count(call.live_bytes)}};
}

Report timed_report(const Model& model, const std::vector<SurveyedCall>& calls,
                    const std::vector<Length>& parts) {
  Report report;
  double now = parts[0].typical;
  for (size_t i = 0; i < calls.size(); ++i) {
    Metrics& row = report.calls.emplace_back(describe(model, calls[i]));
    row[column::kStart] = Metric::duration(now);
    row[column::kDuration] = Metric::duration(parts[2 * i + 1].typical);
    row[column::kFastest] = Metric::duration(parts[2 * i + 1].least);
    now += parts[2 * i + 1].typical + parts[2 * i + 2].typical;
  }
  const auto percent = [&](double duration) { return Metric::percent(now > 0 ? 100 * duration / now : 0); };
  // The host's total is the whole run, and a GPU's is its calls.
  std::map<std::string, double> totals{{kHost, now}};
  for (size_t i = 0; i < calls.size(); ++i) {
    report.calls[i][column::kPercent] = percent(parts[2 * i + 1].typical);
    if (member_at(model, calls[i].site).gpu)
      totals[device_at(model, calls[i].site)] += parts[2 * i + 1].typical;
  }
  for (const auto& [device, total] : totals) {
    report.device_metrics[device] = {
        {column::kDevice, Metric::text(device)},
        {column::kDuration, Metric::duration(total)},
        {column::kPercent, device == kHost ? Metric::percent(100) : percent(total)},
        {column::kCount, Metric::count(1)}};
  }
  return report;
}

void describe_gpus(const Model& model, const Traffic& traffic, Metrics& configuration) {
  if (!model.devices().has_gpus()) return;
  for (const DeviceSet::Member& member : model.devices().members()) {
    if (member.gpu)
      configuration["Device " + member.gpu->name()] = Metric::text(member.gpu->properties().name);
  }
  configuration["Copies between devices"] = Metric::count(traffic.copies);
  configuration["Bytes copied"] = Metric::count(traffic.bytes);
  configuration["Copying (us)"] = Metric::duration(1e6 * traffic.seconds);
}

// Of the devices that the calls ran on.
std::map<std::string, Peaks> peaks_for(const Model& model, const Notes& notes,
                                       const std::vector<SurveyedCall>& calls) {
  std::map<std::string, Peaks> peaks;
  if (!model.devices().has_gpus()) peaks[kHost] = measure_peaks(model, notes);
  for (const SurveyedCall& call : calls) {
    const DeviceSet::Member& member = member_at(model, call.site);
    if (const std::string device = member.device().name(); !peaks.contains(device))
      peaks[device] = member.gpu ? measure_gpu_peaks(member, notes) : measure_peaks(model, notes);
  }
  return peaks;
}

Metrics configuration_of(const Model& model, std::span<const TensorView> inputs,
                         const ProfileOptions& options) {
  std::vector<std::string> described;
  for (size_t i = 0; i < inputs.size(); ++i) {
    described.push_back(fmt::format("{} {}{}", model.signature().inputs[i].name, name_of(inputs[i].dtype),
                                    shape_text(inputs[i].shape)));
  }
  return {{"Executor", Metric::text("VM")},
          {"Target", Metric::text(model.variant_name())},
          {"Inputs", Metric::text(comma_list(described, std::identity()))},
          {"Number of threads", Metric::count(model.threads())},
          {"Runs", Metric::count(options.runs)}};
}

void collect(Collection& collection, const Model& model, Report& report) {
  std::vector<Metrics> collected;
  collection.runner().run([&](const PendingCall& call) {
    int32_t status = 0;
    collected.push_back(
        collection.measure(device_at(model, call.site), [&] { status = make_and_wait(call); }));
    return status;
  });
  require_same_calls(collected.size() == report.calls.size());

  Merger merger;
  merger.reserve(report.configuration);
  for (const Metrics& row : report.calls) merger.reserve(row);
  for (const auto& [device, totals] : report.device_metrics) merger.reserve(totals);
  for (size_t i = 0; i < collected.size(); ++i) merger.merge(collected[i], report.calls[i]);
  for (auto& [device, totals] : report.device_metrics)
    merger.merge(collection.measure(device, [&] { collection.runner().run(); }), totals);
  merger.merge(collection.configuration(), report.configuration);
}

void check_counts(const ProfileOptions& options) {
  if (options.warmup < 0) throw invalid_input("the number of warm-up runs cannot be {}", options.warmup);
  if (options.runs < 1) throw invalid_input("the number of runs cannot be {}", options.runs);
}

// Given a device and an action, does the action and measures it. If that is a GPU's kernel, it is given too.
using Meter = std::function<Metrics(const std::string&, const std::function<void()>&, const QueuedKernel*)>;

Metrics measure_function(const Model& model, std::string_view function, Runner& runner, int warmup,
                         const Meter& meter) {
  if (function == model.signature().name) {
    runner.warm_up(warmup);
    return meter(kHost, [&] { runner.run(); }, nullptr);
  }
  std::optional<Metrics> metrics;
  runner.run([&](const PendingCall& call) {
    const Kernel& kernel = kernel_at(model, call.site);
    if (metrics || kernel.symbol != function) return call.make();
    int32_t status = 0;
    for (int i = 0; i < warmup; ++i) {
      runner.poll();
      status = make_and_wait(call);
    }
    if (call.on_gpu) call.on_gpu->stream.synchronize();
    metrics = meter(device_at(model, call.site), [&] { status = make_and_wait(call); }, call.on_gpu);
    return status;
  });
  if (!metrics) throw invalid_input("with these inputs, the model never calls '{}'", function);
  return *metrics;
}

}  // namespace

Report profile(const Model& model, std::span<const TensorView> inputs, const ProfileOptions& options) {
  check_counts(options);
  const Notes notes = parse_notes(model.artifact().notes(model.variant()), plan_of(model));
  Runner runner(model, model.thread_pool(), inputs, options.poll);
  std::vector<SurveyedCall> calls = survey(runner, notes.entries.front(), options.roofline);
  runner.warm_up(options.warmup);
  VtaLog log;  // of the first timed run, since all count alike
  const TypicalRun typical = time_runs(runner, calls.size(), options.runs, log);
  Report report = timed_report(model, calls, typical.parts);
  report.configuration = configuration_of(model, inputs, options);
  describe_gpus(model, typical.traffic, report.configuration);
  log.add_to(report);
  log.count_operations(calls);
  if (options.roofline) add_roofline(report, calls, peaks_for(model, notes, calls));
  for (Collector* collector : options.collectors) {
    Collection collection(*collector, devices_of(model), model, inputs, options);
    collection.runner().warm_up(1 + options.warmup);
    collect(collection, model, report);
  }
  return report;
}

void check_function_name(const Runnable& model, std::string_view function) {
  std::vector<std::string> names{model.signature().name};
  for (const Kernel& kernel : plan_of(model).kernels) names.push_back(kernel.symbol);
  if (has(names, function)) return;
  throw invalid_input("there is no function '{}'; the model has {}", function, comma_list(names, in_quotes));
}

Metrics profile_function(const Model& model, std::string_view function, std::span<const TensorView> inputs,
                         const ProfileOptions& options) {
  check_counts(options);
  check_function_name(model, function);
  Runner runner(model, model.thread_pool(), inputs, options.poll);
  Metrics metrics = measure_function(
      model, function, runner, options.warmup,
      [&](const auto& device, const auto& action, const QueuedKernel* on_gpu) {
        const auto start = SteadyClock::now();
        if (!on_gpu) action();
        const double duration = on_gpu ? time_on_gpu(*on_gpu) : microseconds(SteadyClock::now() - start);
        return Metrics{{column::kName, Metric::text(function)},
                       {column::kDuration, Metric::duration(duration)},
                       {column::kDevice, Metric::text(device)},
                       {column::kCount, Metric::count(1)}};
      });
  Merger merger;
  for (Collector* collector : options.collectors) {
    Collection collection(*collector, devices_of(model), model, inputs, options);
    const auto meter = [&](const auto& device, const auto& action, const QueuedKernel*) {
      return collection.measure(device, action);
    };
    merger.merge(measure_function(model, function, collection.runner(), options.warmup, meter), metrics);
  }
  return metrics;
}

}  // namespace tilery::runtime
