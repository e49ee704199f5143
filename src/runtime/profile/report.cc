#include "runtime/profile/report.h"

#include <set>

#include "support/text.h"

namespace tilery::runtime {

Metric Metric::text(std::string_view value) { return {Kind::Text, printable(value)}; }

double Metric::number() const {
  return kind == Kind::Count ? static_cast<double>(std::get<int64_t>(value)) : std::get<double>(value);
}

std::vector<std::string> columns_of(const Report& report) {
  std::set<std::string> names;
  for (const Metrics& call : report.calls) {
    for (const auto& [name, metric] : call) names.insert(name);
  }
  return {names.begin(), names.end()};
}

}  // namespace tilery::runtime
