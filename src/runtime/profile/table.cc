#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "runtime/profile/report.h"
#include "support/lists.h"

namespace tilery::runtime {
namespace {

using Kind = Metric::Kind;
using Rows = std::vector<const Metrics*>;

// A fused kernel may have dozens of nodes.
constexpr size_t kWidestName = 64;

std::string text_in(const Metrics& row, std::string_view name) {
  const auto found = row.find(name);
  return found != row.end() && found->second.kind == Kind::Text ? std::get<std::string>(found->second.value)
                                                                : "";
}

double duration_of(const Metrics& row) {
  const auto found = row.find(column::kDuration);
  return found != row.end() && found->second.kind == Kind::Duration ? found->second.number() : 0;
}

Metric merge_texts(std::string_view name, const std::vector<const Metric*>& metrics) {
  std::set<std::string_view> seen;
  std::string all;
  for (const Metric* metric : metrics) {
    const auto& text = std::get<std::string>(metric->value);
    if (seen.insert(text).second) all += (all.empty() ? "" : "; ") + text;
  }
  return Metric::text(seen.size() == 1 || name == column::kName ? all : "");
}

Metric merge_numbers(const std::vector<const Metric*>& metrics) {
  const Kind kind = metrics.front()->kind;
  if (kind == Kind::Count) {
    uint64_t total = 0;  // wraps, where a signed sum would be undefined
    for (const Metric* metric : metrics) total += std::get<int64_t>(metric->value);
    return Metric::count(static_cast<int64_t>(total));
  }
  double total = 0;
  for (const Metric* metric : metrics) total += metric->number();
  return {kind, kind == Kind::Ratio ? total / static_cast<double>(metrics.size()) : total};
}

Metrics merge(const Rows& rows) {
  std::map<std::string_view, std::vector<const Metric*>> columns;
  for (const Metrics* row : rows) {
    for (const auto& [name, metric] : *row) columns[name].push_back(&metric);
  }
  Metrics merged;
  for (const auto& [name, metrics] : columns)
    merged.emplace(name,
                   metrics.front()->kind == Kind::Text ? merge_texts(name, metrics) : merge_numbers(metrics));
  return merged;
}

std::vector<Metrics> aggregate(const std::vector<Metrics>& calls) {
  std::map<std::array<std::string, 3>, size_t> positions;
  std::vector<Rows> groups;
  for (const Metrics& call : calls) {
    const std::array key{text_in(call, call.contains(column::kKernel) ? column::kKernel : column::kName),
                         text_in(call, column::kShapes), text_in(call, column::kDevice)};
    const auto [position, is_new] = positions.try_emplace(key, groups.size());
    (is_new ? groups.emplace_back() : groups[position->second]).push_back(&call);
  }
  std::vector<Metrics> rows(groups.size());
  std::ranges::transform(groups, rows.begin(), merge);
  return rows;
}

Metrics col_sums(const std::vector<Metrics>& calls) {
  Rows all;
  for (const Metrics& call : calls) all.push_back(&call);
  Metrics sums = merge(all);
  std::erase_if(sums, [](const auto& cell) {
    return cell.second.kind == Kind::Text || cell.second.kind == Kind::Ratio;
  });
  sums[column::kName] = Metric::text("Sum");
  return sums;
}

// "1,234,567"
std::string grouped(int64_t count) {
  std::string digits = std::to_string(count);
  for (auto i = std::ssize(digits) - 3; i > (count < 0 ? 1 : 0); i -= 3) digits.insert(i, 1, ',');
  return digits;
}

// Three significant digits: "0.25", "112 G".
std::string rounded(double ratio) {
  std::string_view prefixes = " kMGTP";
  for (; std::abs(ratio) >= 999.5 && prefixes.size() > 1; prefixes.remove_prefix(1)) ratio /= 1000;
  return prefixes[0] == ' ' ? fmt::format("{:.3g}", ratio) : fmt::format("{:.3g} {}", ratio, prefixes[0]);
}

std::string cell_of(const Metric& metric) {
  switch (metric.kind) {
    case Kind::Duration:
    case Kind::Percent: return fmt::format("{:.2f}", metric.number());
    case Kind::Count: return grouped(std::get<int64_t>(metric.value));
    case Kind::Ratio: return rounded(metric.number());
    case Kind::Text: break;
  }
  return std::get<std::string>(metric.value);
}

bool starts_character(char c) { return (c & 0xc0) != 0x80; }
size_t width_of(std::string_view text) { return std::ranges::count_if(text, starts_character); }

std::string shortened(const std::string& name) {
  if (width_of(name) <= kWidestName) return name;
  size_t end = 0;
  for (size_t kept = 0; kept < kWidestName - 3 || !starts_character(name[end]); ++end)
    kept += starts_character(name[end]);
  return name.substr(0, end) + "...";
}

// The shapes come last because they are long. What places a call on the timeline means nothing in a sum.
std::vector<std::string> table_columns(const Report& report) {
  std::vector<std::string> columns{column::kName, column::kDuration, column::kPercent, column::kDevice,
                                   column::kCount};
  for (const std::string& name : columns_of(report)) {
    if (name != column::kShapes && name != column::kStart && name != column::kLiveBytes)
      add_once(columns, name);
  }
  columns.emplace_back(column::kShapes);
  return columns;
}

// The first line is the heading, and there is a rule before the row at `rule`.
std::string lay_out(const std::vector<std::string>& columns, const std::vector<Metrics>& rows, size_t rule) {
  std::vector<std::string> lines(rows.size() + 2);
  for (const std::string& name : columns) {
    std::vector<std::string> cells{name};
    bool is_text = true;
    for (const Metrics& row : rows) {
      const auto found = row.find(name);
      if (found != row.end()) is_text = found->second.kind == Kind::Text;
      cells.push_back(found == row.end() ? "" : cell_of(found->second));
      if (name == column::kName) cells.back() = shortened(cells.back());
    }
    const size_t width = width_of(std::ranges::max(cells, {}, width_of));
    cells.insert(cells.begin() + 1 + rule, std::string(width, '-'));
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(width - width_of(cells[i]), ' ');
      lines[i] += (is_text ? cells[i] + padding : padding + cells[i]) + "  ";
    }
  }
  std::string table;
  for (const std::string& line : lines) table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  return table;
}

}  // namespace

std::string to_table(const Report& report, const TableOptions& options) {
  std::vector<Metrics> rows = options.aggregate ? aggregate(report.calls) : report.calls;
  if (options.sort) std::ranges::stable_sort(rows, std::greater(), duration_of);
  const size_t rule = rows.size();
  if (options.col_sums) rows.push_back(col_sums(report.calls));
  for (const auto& [device, totals] : report.device_metrics) {
    rows.push_back(totals);
    rows.back()[column::kName] = Metric::text("Total");
  }
  std::string table = lay_out(table_columns(report), rows, rule) + "\nConfiguration\n-------------\n";
  for (const auto& [name, metric] : report.configuration)
    table += fmt::format("{}: {}\n", name, cell_of(metric));
  return table;
}

}  // namespace tilery::runtime
