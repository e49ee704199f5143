// A line of a tuning database, and the steps of its schedule.
#include "fuzz/harness.h"
#include "loop/schedule/trace.h"
#include "records/record.h"

void tilery::fuzz::try_input(std::string_view input) {
  const records::Record record = records::parse_record(input);
  const std::string line = to_line(record);
  must_pass([&] { return to_line(records::parse_record(line)) == line; });
  const std::vector<std::string> steps = loop::to_lines(loop::parse_lines(record.schedule));
  must_pass([&] { return loop::to_lines(loop::parse_lines(steps)) == steps; });
}
