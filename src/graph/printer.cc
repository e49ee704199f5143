#include "graph/printer.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "expr/printer.h"
#include "expr/scalar.h"
#include "graph/elements.h"

namespace tilery::graph {
namespace {

constexpr int64_t kMostElementsShown = 8;

// A name is any text, so one that is no identifier is quoted and escaped.
std::string spelled(const std::string& name) {
  auto is_letter = [](char c) { return c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  auto is_plain = [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); };
  if (!name.empty() && is_letter(name[0]) && std::ranges::all_of(name, is_plain)) return name;
  return fmt::format("{:?}", name);
}

std::string number_at(const Value& constant, int64_t position) {
  expr::Scalar element = *expr::as_scalar(element_of(constant, position));
  if (element.dtype == DType::Float64) return fmt::to_string(element.real);
  if (is_float(element.dtype)) return fmt::to_string(static_cast<float>(element.real));
  if (element.dtype == DType::UInt64) return fmt::to_string(static_cast<uint64_t>(element.integer));
  return fmt::to_string(element.integer);
}

std::string contents_of(const Value& constant) {
  int64_t count = *static_element_count(constant.shape());
  if (count > kMostElementsShown) return "{...}";
  std::vector<std::string> numbers(count);
  for (int64_t i = 0; i < count; ++i) numbers[i] = number_at(constant, i);
  return fmt::format("{{{}}}", fmt::join(numbers, ", "));
}

class Printer {
 public:
  explicit Printer(std::string indent) : indent_(std::move(indent)) {}

  std::string print(const Graph& graph) && {
    for (const Expr& dimension : graph.dims) {
      expr::Interval range = dimension.declared_range();
      line(fmt::format("dim {} in {}..{}", spelled(dimension.name()), range.min,
                       range.max == INT64_MAX ? "" : fmt::to_string(range.max)));
    }
    for (const auto& [name, value] : graph.inputs) line("input " + declare(value, "%" + spelled(name)));
    for (const auto& [condition, message] : graph.assertions) {
      line(fmt::format("assert {} else {:?}", expr::to_string(condition), message));
    }
    for (const auto& node : graph.nodes) print(*node);
    for (const auto& [name, value] : graph.outputs)
      line(fmt::format("output {} = {}", spelled(name), use(value)));
    return std::move(text_);
  }

 private:
  void print(const Node& node) {
    std::vector<std::string> inputs, results, sources;
    for (const Value& input : node.inputs) inputs.push_back(use(input));
    for (const Value& result : node.results)
      results.push_back(declare(result, fmt::format("%{}", results_++)));
    for (const std::string& source : node.sources) sources.push_back(spelled(source));
    std::string attributes = node.op.attributes();

    line(fmt::format("{}{} = {}{}({}){}{}", node.derives_weights ? "weight " : "", fmt::join(results, ", "),
                     node.op.name(), attributes.empty() ? "" : "<" + attributes + ">",
                     fmt::join(inputs, ", "), sources.empty() ? "" : "  # ", fmt::join(sources, ", ")));
    for (const Graph& region : node.regions) {
      line("  region:");
      text_ += Printer(indent_ + "    ").print(region);
    }
  }

  std::string declare(const Value& value, const std::string& name) {
    names_[value] = name;
    return name + ": " + to_string(value.type());
  }

  std::string use(const Value& value) {
    if (names_.contains(value)) return names_[value];
    // Broken graphs print too, for the verifier's messages.
    if (!value.storage()) return "%undefined";
    if (value.rank() == 0) return number_at(value, 0);
    line(declare(value, fmt::format("${}", constants_++)) + " = " + contents_of(value));
    return names_[value];
  }

  void line(const std::string& content) { text_ += indent_ + content + "\n"; }

  std::string indent_;
  std::string text_;
  std::unordered_map<Value, std::string> names_;
  int results_ = 0;
  int constants_ = 0;
};

}  // namespace

std::string to_string(const Graph& graph) { return Printer("").print(graph); }

}  // namespace tilery::graph
