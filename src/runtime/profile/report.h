// The result of profiling, and the forms in which it is written.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tilery::runtime {

struct Metric {
  // When rows are merged, ratios are averaged and the other numbers are summed.
  enum class Kind { Duration, Percent, Count, Ratio, Text };

  static Metric duration(double microseconds) { return {Kind::Duration, microseconds}; }
  static Metric percent(double value) { return {Kind::Percent, value}; }
  static Metric count(int64_t value) { return {Kind::Count, value}; }
  static Metric ratio(double value) { return {Kind::Ratio, value}; }
  // Control characters and bytes that are not UTF-8 are escaped.
  static Metric text(std::string_view value);

  double number() const;  // of any but a text
  bool operator==(const Metric&) const = default;

  Kind kind;
  std::variant<int64_t, double, std::string> value;
};

// By column. In one report, all the metrics of a column are of one kind.
using Metrics = std::map<std::string, Metric, std::less<>>;

namespace column {
inline constexpr const char* kName = "Name";
inline constexpr const char* kDuration = "Duration (us)";
inline constexpr const char* kFastest = "Fastest (us)";
inline constexpr const char* kPercent = "Percent";
inline constexpr const char* kDevice = "Device";
inline constexpr const char* kCount = "Count";
inline constexpr const char* kShapes = "Argument Shapes";
inline constexpr const char* kKernel = "Kernel";
inline constexpr const char* kStart = "Start (us)";
inline constexpr const char* kLiveBytes = "Live Bytes";
}  // namespace column

struct Report {
  std::vector<Metrics> calls;                     // in the order in which they ran
  std::map<std::string, Metrics> device_metrics;  // for the whole run
  Metrics configuration;
  // What the parts of a device did during the calls, for the trace. Each has a name, a device, a start and a
  // duration.
  std::vector<Metrics> activities;

  bool operator==(const Report&) const = default;
};

// The calls' columns, in alphabetical order.
std::vector<std::string> columns_of(const Report& report);

struct TableOptions {
  bool sort = true;       // slowest first
  bool aggregate = true;  // one row for all calls of a kernel on equal shapes
  bool col_sums = true;
};
std::string to_table(const Report& report, const TableOptions& options = {});
std::string to_csv(const Report& report);
std::string to_json(const Report& report);
Report parse_report(std::string_view json);
// In Chrome's trace event format.
std::string to_trace(const Report& report);
// One page that needs no other file.
std::string to_html(const Report& report);

}  // namespace tilery::runtime
