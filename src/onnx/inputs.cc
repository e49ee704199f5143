#include "onnx/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "onnx/tensor_reader.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

std::string listed(const std::set<std::string_view>& names) {
  return names.empty() ? "none" : fmt::format("'{}'", fmt::join(names, "', '"));
}

}  // namespace

InputBinder::InputBinder(const std::vector<ValueInfoProto>& inputs, const ImportOptions& options)
    : options_(options) {
  std::set<std::string_view> input_names, dimension_names;
  for (const ValueInfoProto& input : inputs) {
    input_names.insert(input.name);
    if (!input.shape || input.is_sequence || input.is_optional) continue;
    for (const DimensionProto& dimension : *input.shape) {
      if (!dimension.size && !dimension.name.empty()) dimension_names.insert(dimension.name);
    }
  }

  for (const auto& [name, range] : options.dims) {
    if (!dimension_names.contains(name)) {
      throw invalid_input("the model has no dimension named '{}'; it has {}", name, listed(dimension_names));
    }
    if (range.min < 0 || range.min > range.max || range.min > graph::kMaxElements) {
      throw invalid_input(
          "the dimension '{}' cannot be {}", name,
          range.min == range.max ? fmt::to_string(range.min) : fmt::format("{}..{}", range.min, range.max));
    }
    ranges_[name] = {range.min, std::min(range.max, graph::kMaxElements)};
  }
  for (const auto& [name, sizes] : options.shapes) {
    auto input = std::ranges::find(inputs, name, &ValueInfoProto::name);
    if (input == inputs.end())
      throw invalid_input("the model has no input named '{}'; it has {}", name, listed(input_names));
    try {
      bind_shape(*input, sizes);
    } catch (const Error& error) {
      throw invalid_input("input '{}' cannot have the shape [{}]: {}", name, fmt::join(sizes, ", "),
                          error.what());
    }
  }
}

void InputBinder::bind_shape(const ValueInfoProto& input, const std::vector<int64_t>& sizes) {
  graph::check_limits({sizes.begin(), sizes.end()});
  if (input.is_sequence || input.is_optional) throw invalid_input("it is not a tensor");
  if (!input.shape) return;
  if (input.shape->size() != sizes.size())
    throw invalid_input("the model gives it rank {}", input.shape->size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const DimensionProto& declared = (*input.shape)[axis];
    if (declared.size && declared.size != sizes[axis])
      throw invalid_input("the model fixes axis {} at {}", axis, *declared.size);
    if (declared.size || declared.name.empty()) continue;

    expr::Interval fixed{sizes[axis], sizes[axis]};
    std::string name(declared.name);
    if (options_.dims.contains(name) && options_.dims.at(name) != fixed) {
      throw invalid_input("its dimension '{}' was given another size", name);
    }
    // Exporters reuse a name for sizes that differ, so two shapes may disagree about it.
    ranges_.emplace(name, fixed);
  }
}

graph::Shape InputBinder::shape_of(graph::Builder& g, const ValueInfoProto& input) {
  if (auto given = options_.shapes.find(std::string(input.name)); given != options_.shapes.end()) {
    return {given->second.begin(), given->second.end()};
  }
  if (!input.shape)
    throw invalid_input("it has no declared shape: give it one with --shape {}=N,N,...", input.name);

  graph::Shape shape;
  for (const auto& [size, name] : *input.shape) {
    const auto given = ranges_.find(name);
    const expr::Interval range =
        given == ranges_.end() ? expr::Interval{0, graph::kMaxElements} : given->second;
    if (size || range.min == range.max) {
      shape.emplace_back(size.value_or(range.min));
    } else if (name.empty()) {
      shape.push_back(g.dimension(fmt::format("{}[{}]", input.name, shape.size()), range));
    } else {
      if (!variables_.contains(name)) variables_[name] = g.dimension(std::string(name), range);
      shape.push_back(variables_[name]);
    }
  }
  return shape;
}

Datum InputBinder::add(graph::Builder& g, const ValueInfoProto& input) {
  try {
    const Form form = form_of(input);
    const std::string name(input.name);
    const DType dtype = dtype_from_onnx(input.elem_type);
    if (form.role == Role::Tensor) return g.input(name, {dtype, shape_of(g, input)});
    const auto size = [&](const char* what) { return g.dimension(name + what, {0, graph::kMaxElements}); };
    const std::array<graph::TensorType, 3> types{
        {{dtype, {size(":elements")}}, {DType::Int64, {size(":length"), kLayoutColumns}}, {DType::Bool, {}}}};
    graph::Values parts;
    for (const std::string_view suffix : part_suffixes(form.role))
      parts.push_back(g.input(name + std::string(suffix), types[parts.size()]));
    std::span<const graph::Value> rest = parts;
    return unflatten(form, rest);
  } catch (const Error& error) {
    throw error.within(fmt::format("input '{}'", input.name));
  }
}

void check_argument(graph::Builder& g, const ValueInfoProto& input, const Datum& argument) {
  if (form_of(input).role != form_of(argument).role)
    throw invalid_model("input '{}' is given another kind of value than it takes", input.name);
  const auto* tensor = std::get_if<graph::Value>(&argument);
  if (!tensor) return;
  const DType dtype = dtype_from_onnx(input.elem_type);
  std::vector<std::string> sizes;
  for (const auto& [size, name] : input.shape.value_or(std::vector<DimensionProto>()))
    sizes.push_back(size ? std::to_string(*size) : std::string(name.empty() ? "?" : name));
  const std::string mismatch = fmt::format("input '{}' must be {}[{}], but is {}", input.name, name_of(dtype),
                                           fmt::join(sizes, ", "), to_string(tensor->type()));
  if (tensor->dtype() != dtype || (input.shape && std::ssize(sizes) != tensor->rank()))
    throw invalid_model("{}", mismatch);
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (const std::optional<int64_t> size = (*input.shape)[axis].size)
      g.require(equal(tensor->shape()[axis], *size), mismatch);
  }
}

}  // namespace tilery::onnx
