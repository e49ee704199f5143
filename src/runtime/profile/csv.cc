#include <fmt/core.h>

#include "runtime/profile/report.h"

namespace tilery::runtime {
namespace {

// A spreadsheet takes some cells for formulas even in quotes, unless an apostrophe leads them.
std::string text_cell(std::string_view text) {
  const size_t first = text.find_first_not_of(' ');
  const bool is_formula = first != text.npos && std::string_view("=+-@").find(text[first]) != text.npos;
  std::string cell = is_formula ? "\"'" : "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string csv_field_of(const Metric& metric) {
  if (metric.kind == Metric::Kind::Text) return text_cell(std::get<std::string>(metric.value));
  return std::visit([](const auto& number) { return fmt::format("{}", number); }, metric.value);
}

}  // namespace

std::string to_csv(const Report& report) {
  const std::vector<std::string> columns = columns_of(report);
  std::string csv;
  const auto add_line = [&](const auto& cell_in) {
    for (size_t i = 0; i < columns.size(); ++i)
      csv.append(cell_in(columns[i])) += i + 1 < columns.size() ? ',' : '\n';
  };
  add_line(text_cell);
  for (const Metrics& call : report.calls) {
    add_line([&](const std::string& name) { return call.contains(name) ? csv_field_of(call.at(name)) : ""; });
  }
  return csv;
}

}  // namespace tilery::runtime
