#include "support/duration.h"

#include <charconv>
#include <cmath>
#include <map>

#include "support/error.h"
#include "support/text.h"

namespace tilery {

double parse_duration(std::string_view text) {
  const std::string_view whole = trimmed(text);
  double number = 0;
  const auto [end, error] = std::from_chars(whole.data(), whole.data() + whole.size(), number);
  const std::map<std::string_view, double> units{{"", 1}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
  const auto unit = units.find(trimmed(whole.substr(end - whole.data())));
  if (error != std::errc() || unit == units.end() || !(number > 0) || !std::isfinite(number))
    throw invalid_input("'{}' is not a length of time, such as 90s, 10m or 1.5h", text);
  return number * unit->second;
}

}  // namespace tilery
