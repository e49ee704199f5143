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

}  // namespace

void add_roofline(Report& report, const std::vector<SurveyedCall>& calls, const Peaks& peaks) {
  CallWork total{0, 0, 0};
  double least_total = 0;
  int64_t uncounted = 0;
  for (size_t i = 0; i < calls.size(); ++i) {
    const CallWork& work = calls[i].work;
    std::optional<double> least;
    if (work.operations && work.bytes) {
      const Floors floors = floors_of(work, peaks);
      least = std::max(floors.compute, floors.memory);
      report.calls[i]["Bound"] = Metric::text(floors.compute > floors.memory ? "compute" : "memory");
    }
    add_columns(report.calls[i], work, least);
    *total.operations += work.operations.value_or(0);
    *total.nominal_operations += work.nominal_operations.value_or(0);
    *total.bytes += work.bytes.value_or(0);
    least_total += least.value_or(0);
    uncounted += !least || !work.nominal_operations;
  }
  add_columns(report.device_metrics.begin()->second, total, least_total);

  if (uncounted > 0) report.configuration["Calls with unknown counts"] = Metric::count(uncounted);
  report.configuration["Peak FLOP/s"] = Metric::ratio(peaks.operations);
  // Padded, so that the names sort by size.
  for (const auto& [size, rate] : peaks.bytes)
    report.configuration[fmt::format("Peak Bandwidth at {:6} KiB", size >> 10)] = Metric::ratio(rate);
}

}  // namespace tilery::runtime
