// The two forms of a report that are JSON: its own, and Chrome's trace events.
#include <array>
#include <cmath>

#include "runtime/profile/report.h"
#include "support/error.h"
#include "support/json.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

using Json = nlohmann::json;
using Kind = Metric::Kind;

constexpr int kReportVersion = 1;
constexpr int kMaxReportNesting = 8;
// In the order of the enumeration.
constexpr std::array<std::string_view, 5> kKindNames{"microseconds", "percent", "count", "ratio", "string"};

Json write_values(const Metrics& metrics) {
  Json json = Json::object();
  for (const auto& [name, metric] : metrics)
    std::visit([&, &name = name](const auto& value) { json[name] = value; }, metric.value);
  return json;
}

Metric read_metric(const std::string& name, const Json& value, const Json& kinds) {
  if (!kinds.contains(name)) throw invalid_input("the column '{}' has no kind", name);
  const auto kind_name = kinds.at(name).get<std::string>();
  if (!has(kKindNames, kind_name)) {
    throw invalid_input("there is no kind '{}'; there are {}", kind_name, comma_list(kKindNames, printable));
  }
  const auto kind = static_cast<Kind>(position_of(kKindNames, kind_name));
  const bool is_count =
      value.is_number_integer() && !(value.is_number_unsigned() && value.get<uint64_t>() > INT64_MAX);
  if (kind == Kind::Text && value.is_string()) return Metric::text(value.get<std::string>());
  if (kind == Kind::Count && is_count) return Metric::count(value.get<int64_t>());
  if (kind != Kind::Text && kind != Kind::Count && value.is_number()) return {kind, value.get<double>()};
  throw invalid_input("a value in the column '{}' is not of the kind '{}'", name, kind_name);
}

Report read_report(const Json& json) {
  if (json.at("version") != kReportVersion) {
    throw unsupported("the report has version {}, but this runtime reads version {}",
                      json.at("version").dump(), kReportVersion);
  }
  const auto read_metrics = [&](const Json& values) {
    Metrics metrics;
    for (const auto& [name, value] : values.get_ref<const Json::object_t&>())
      metrics.emplace(printable(name), read_metric(name, value, json.at("kinds")));
    return metrics;
  };
  Report report{.configuration = read_metrics(json.at("configuration"))};
  for (const Json& call : json.at("calls").get_ref<const Json::array_t&>())
    report.calls.push_back(read_metrics(call));
  for (const auto& [device, totals] : json.at("device_metrics").get_ref<const Json::object_t&>())
    report.device_metrics[printable(device)] = read_metrics(totals);
  if (json.contains("activities")) {
    for (const Json& activity : json.at("activities").get_ref<const Json::array_t&>())
      report.activities.push_back(read_metrics(activity));
  }
  return report;
}

}  // namespace

std::string to_json(const Report& report) {
  Json kinds = Json::object();
  const auto write = [&](const Metrics& metrics) {
    for (const auto& [name, metric] : metrics) kinds[name] = kKindNames[static_cast<size_t>(metric.kind)];
    return write_values(metrics);
  };
  Json json{{"version", kReportVersion},
            {"calls", Json::array()},
            {"device_metrics", Json::object()},
            {"configuration", write(report.configuration)}};
  for (const Metrics& call : report.calls) json["calls"].push_back(write(call));
  for (const auto& [device, totals] : report.device_metrics) json["device_metrics"][device] = write(totals);
  for (const Metrics& activity : report.activities) json["activities"].push_back(write(activity));
  json["kinds"] = kinds;
  return json.dump(1) + '\n';
}

Report parse_report(std::string_view json) {
  try {
    return read_report(parse_json<Json>(json, kMaxReportNesting));
  } catch (const Json::exception& error) {
    throw invalid_input("the report is malformed: {}", error.what());
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::InvalidInput) throw error.within("the report is malformed");
    throw;
  }
}

// Each device, and each part of one, is a thread. Whole nanoseconds, which is what viewers keep, stop
// neighbours from overlapping.
std::string to_trace(const Report& report) {
  const auto nanoseconds = [](double microseconds) { return std::round(microseconds * 1000); };
  const auto number_in = [](const Metrics& call, const char* name, double otherwise) {
    return call.contains(name) && call.at(name).kind != Kind::Text ? call.at(name).number() : otherwise;
  };
  Json events =
      Json::array({{{"ph", "M"}, {"pid", 1}, {"name", "process_name"}, {"args", {{"name", "tilery"}}}}});
  std::vector<Json> devices;
  std::vector<double> busy_until;  // nanoseconds, for each of them
  double end = 0;
  const auto add_event = [&](const Metrics& call, const char* category) {
    const Json values = write_values(call);
    const Json device = values.value(column::kDevice, Json("device"));
    const size_t thread = position_of(devices, device) + 1;
    if (thread > devices.size()) {
      devices.push_back(device);
      busy_until.push_back(0);
      events.push_back(
          {{"ph", "M"}, {"pid", 1}, {"tid", thread}, {"name", "thread_name"}, {"args", {{"name", device}}}});
    }
    const double start = number_in(call, column::kStart, end);
    end = start + number_in(call, column::kDuration, 0);
    // At half a nanosecond, an end may round up while the start that touches it rounds down.
    double& until = busy_until[thread - 1];
    const double from = nanoseconds(start) + 1 == until ? until : nanoseconds(start);
    until = std::max(from, nanoseconds(end));
    const double timestamp = from / 1000;
    events.push_back({{"ph", "X"},
                      {"pid", 1},
                      {"tid", thread},
                      {"cat", category},
                      {"name", values.value(column::kName, Json("call"))},
                      {"ts", timestamp},
                      {"dur", (until - from) / 1000},
                      {"args", values}});
    if (call.contains(column::kLiveBytes)) {
      events.push_back({{"ph", "C"},
                        {"pid", 1},
                        {"name", "Memory"},
                        {"ts", timestamp},
                        {"args", {{column::kLiveBytes, values.at(column::kLiveBytes)}}}});
    }
  };
  for (const Metrics& call : report.calls) add_event(call, "kernel");
  for (const Metrics& activity : report.activities) add_event(activity, "activity");
  const Json trace{
      {"traceEvents", events},
      {"displayTimeUnit", "ms"},
      {"otherData", {{"version", kReportVersion}, {"configuration", write_values(report.configuration)}}}};
  return trace.dump() + '\n';
}

}  // namespace tilery::runtime
