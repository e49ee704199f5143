#include "driver/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "support/error.h"

namespace tilery::driver {
namespace {

// "1,3,224" or "1..512"
std::vector<int64_t> numbers_in(const std::string& text) {
  std::vector<int64_t> numbers;
  for (size_t start = 0; (start = text.find_first_not_of(",.", start)) != std::string::npos;) {
    const auto [end, error] =
        std::from_chars(&text[start], text.data() + text.size(), numbers.emplace_back());
    if (error != std::errc()) throw invalid_model("the artifact's option '{}' is malformed", text);
    start = end - text.data();
  }
  return numbers;
}

}  // namespace

ops::Ties parse_ties(std::string_view name) {
  if (name != "even" && name != "up") throw invalid_input("ties go to 'even' or 'up', not '{}'", name);
  return name == "up" ? ops::Ties::Up : ops::Ties::ToEven;
}

onnx::ImportOptions import_options(const CompileOptions& options) {
  onnx::ImportOptions import{options.shapes, {}, options.output_names, options.custom_ops};
  for (const auto& [name, range] : options.dims) import.dims[name] = {range.min, range.max};
  return import;
}

runtime::Properties recorded_options(const CompileOptions& options) {
  runtime::Properties recorded{{"target", fmt::format("{}", fmt::join(options.targets, "; "))}};
  for (const auto& [name, shape] : options.shapes)
    recorded.emplace_back("shape " + name, fmt::format("{}", fmt::join(shape, ",")));
  for (const auto& [name, range] : options.dims) {
    recorded.emplace_back("dim " + name, range.min == range.max
                                             ? fmt::format("{}", range.min)
                                             : fmt::format("{}..{}", range.min, range.max));
  }
  for (const auto& [name, device] : options.pins) recorded.emplace_back("pin " + name, device);
  if (options.ties == ops::Ties::Up) recorded.emplace_back("ties", "up");
  if (options.partition.mode == PartitionOptions::Mode::Measured)
    recorded.emplace_back("partition", "measured");
  if (!options.winograd) recorded.emplace_back("winograd", "off");
  if (!options.output_names.empty())
    recorded.emplace_back("output-names", fmt::format("{}", fmt::join(options.output_names, ",")));
  return recorded;
}

CompileOptions options_from(const runtime::Manifest& manifest) {
  CompileOptions options;
  for (const auto& [key, value] : manifest.options) {
    const std::string name = key.substr(key.find(' ') + 1);
    if (key == "ties") options.ties = parse_ties(value);
    if (key.starts_with("shape ")) options.shapes[name] = numbers_in(value);
    if (key.starts_with("dim ")) {
      const std::vector<int64_t> ends = numbers_in(value);
      if (ends.empty()) throw invalid_model("the artifact's option '{}' is malformed", key);
      options.dims[name] = {ends.front(), ends.back()};
    }
    // The signature has the names one by one, even if they hold commas.
    if (key != "output-names") continue;
    for (const runtime::TensorInfo& output : manifest.entries.front().outputs) {
      if (output.role != Role::Part) options.output_names.push_back(output.name);
    }
  }
  return options;
}

}  // namespace tilery::driver
