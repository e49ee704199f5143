#include "runtime/profile/roofline.h"

#include <fmt/core.h>

#include <algorithm>

namespace tilery::runtime {
namespace {

// The least time that each resource needs, in seconds.
struct Floors {
  double compute;
  double memory;
};

// The bandwidth is that of the next smaller working set: a call might find all its data in that cache.
Floors floors_of(const CallWork& work, const Peaks& peaks) {
  auto level = peaks.bytes.upper_bound(*work.bytes);
  if (level != peaks.bytes.begin()) --level;
  // A vector holds half as many float64.
  const double operations_per_second = peaks.operations / (work.is_float64 ? 2 : 1);
  return {static_cast<double>(*work.operations) / operations_per_second,
          static_cast<double>(*work.bytes) / level->second};
}

// A quotient by zero is left out.
void add_columns(Metrics& row, const CallWork& work, std::optional<double> least_seconds) {
  const auto add_count = [&](const char* name, std::optional<int64_t> count) {
    if (count) row[name] = Metric::count(*count);
  };
  const auto add_ratio = [&](const char* name, std::optional<double> dividend,
                             std::optional<double> divisor) {
    if (dividend && divisor > 0) row[name] = Metric::ratio(*dividend / *divisor);
  };
  const double seconds = row.at(column::kDuration).number() / 1e6;
  add_count("Estimated FLOPs", work.operations);
  add_count("Nominal FLOPs", work.nominal_operations);
  add_count("Loaded Bytes", work.bytes);
  add_ratio("Arithmetic Intensity", work.operations, work.bytes);
  add_ratio("FLOP/s", work.operations, seconds);
  add_ratio("Bandwidth", work.bytes, seconds);
  add_ratio("Percent of Theoretical Optimal", least_seconds, seconds / 100);
}

struct Total {
  void add(const CallWork& call, std::optional<double> least) {
    *work.operations += call.operations.value_or(0);
    *work.nominal_operations += call.nominal_operations.value_or(0);
    *work.bytes += call.bytes.value_or(0);
    least_seconds += least.value_or(0);
  }

  CallWork work{0, 0, 0};
  double least_seconds = 0;
};

void add_peaks(Metrics& configuration, const Peaks& peaks, std::string_view suffix) {
  configuration[fmt::format("Peak FLOP/s{}", suffix)] = Metric::ratio(peaks.operations);
  // Padded, so that the names sort by size.
  for (const auto& [size, rate] : peaks.bytes)
    configuration[fmt::format("Peak Bandwidth at {:6} KiB{}", size >> 10, suffix)] = Metric::ratio(rate);
}

}  // namespace

void add_roofline(Report& report, const std::vector<SurveyedCall>& calls,
                  const std::map<std::string, Peaks>& peaks) {
  const std::string host = cpu().name();  // whose total is the whole run's
  std::map<std::string, Total> totals;
  int64_t uncounted = 0;
  for (size_t i = 0; i < calls.size(); ++i) {
    const CallWork& work = calls[i].work;
    const std::string device = std::get<std::string>(report.calls[i].at(column::kDevice).value);
    std::optional<double> least;
    if (work.operations && work.bytes) {
      const Floors floors = floors_of(work, peaks.at(device));
      least = std::max(floors.compute, floors.memory);
      report.calls[i]["Bound"] = Metric::text(floors.compute > floors.memory ? "compute" : "memory");
    }
    add_columns(report.calls[i], work, least);
    totals[host].add(work, least);
    if (device != host) totals[device].add(work, least);
    uncounted += !least || !work.nominal_operations;
  }
  for (auto& [device, row] : report.device_metrics)
    add_columns(row, totals[device].work, totals[device].least_seconds);

  if (uncounted > 0) report.configuration["Calls with unknown counts"] = Metric::count(uncounted);
  for (const auto& [device, measured] : peaks)
    add_peaks(report.configuration, measured, device == host ? "" : " on " + device);
}

}  // namespace tilery::runtime
