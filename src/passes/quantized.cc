#include "passes/quantized.h"

#include <algorithm>
#include <cmath>

#include "expr/scalar.h"
#include "graph/pattern.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"
#include "ops/view.h"

namespace tilery::passes {
namespace {

using graph::Value;

constexpr int kOffsetOfUnsigned = 128;
constexpr int kMostViews = 8;

Value flipped(graph::Builder& g, const Value& bytes) {
  return g.add(ops::kXor, {bytes, graph::scalar(DType::UInt8, kOffsetOfUnsigned)});
}

Value as_signed(graph::Builder& g, const Value& steps) {
  using namespace graph::pattern;
  if (steps.dtype() == DType::Int8) return steps;
  Value earlier;
  const Pattern from_signed =
      made_by(ops::kXor, {made_by(ops::Cast{DType::UInt8}, {any(earlier)}), number(kOffsetOfUnsigned)});
  if (from_signed(steps) && earlier.type() == graph::TensorType{DType::Int8, steps.shape()}) return earlier;
  return ops::cast(g, flipped(g, steps), DType::Int8);
}

// Numbers along one axis, as they are after a transpose.
bool follow_transpose(Numbers& numbers, const graph::Axes& order) {
  if (numbers.values.size() == 1) numbers.shape.clear();
  if (numbers.shape.empty()) return true;
  numbers.shape.insert(numbers.shape.begin(), order.size() - numbers.shape.size(), 1);
  numbers.shape = ops::pick(numbers.shape, order);
  return std::ranges::count(numbers.shape, expr::Expr(1)) + 1 == std::ssize(order);
}

std::optional<Quantized> through_views(graph::Builder& g, const Value& real, int views_left) {
  const graph::Node* node = real.producer();
  if (!node) return std::nullopt;
  if (node->op.as<ops::Dequantize>()) {
    const std::optional<Grid> grid = grid_of(*node);
    return grid ? std::optional(Quantized{as_signed(g, node->inputs[0]), *grid}) : std::nullopt;
  }
  const auto* transpose = node->op.as<ops::Transpose>();
  if (views_left == 0 || !(transpose || node->op.as<ops::Reshape>() || node->op.as<ops::Slice>()))
    return std::nullopt;
  std::optional<Quantized> viewed = through_views(g, node->inputs[0], views_left - 1);
  if (!viewed) return std::nullopt;
  for (Numbers* numbers : {&viewed->grid.scales, &viewed->grid.zero_points}) {
    if (numbers->are_equal()) {
      *numbers = {{}, {numbers->at(0)}};
    } else if (!transpose || !follow_transpose(*numbers, transpose->order)) {
      return std::nullopt;
    }
  }
  viewed->steps = g.add(node->op, {viewed->steps});
  return viewed;
}

}  // namespace

bool Numbers::are_equal() const { return std::ranges::count(values, values.at(0)) == std::ssize(values); }

bool Numbers::vary_only_along(int axis, int rank) const {
  const int position = axis - (rank - static_cast<int>(shape.size()));
  return values.size() == 1 || (position >= 0 && shape[position] == std::ssize(values));
}

Value Numbers::as_constant(DType type) const {
  const size_t width = size_in_bytes(type);
  const size_t count = are_equal() ? 1 : values.size();
  std::vector<std::byte> bytes(count * width);
  for (size_t i = 0; i < count; ++i)
    write_scalar(convert(type, expr::make_real(DType::Float64, values[i])), &bytes[i * width]);
  return Value::constant({type, count == 1 ? graph::Shape() : shape},
                         graph::Storage::owning(std::move(bytes)));
}

std::optional<Numbers> numbers_of(const Value& value) {
  if (graph::producer_as<ops::Dequantize>(value) && value.rank() > 0 &&
      element_count(value.shape()) == value.shape().back()) {
    std::vector<Numbers> operands;
    for (const Value& input : value.producer()->inputs) {
      const std::optional<Numbers> numbers = input.storage() ? numbers_of(input) : std::nullopt;
      if (!numbers) return std::nullopt;
      operands.push_back(*numbers);
    }
    Numbers& real = operands[0];
    for (size_t i = 0; i < real.values.size(); ++i)
      real.values[i] = (real.values[i] - (operands.size() == 3 ? operands[2].at(i) : 0)) * operands[1].at(i);
    return real;
  }
  if (!value.storage() || value.storage()->bytes.empty() || is_storage_only(value.dtype()))
    return std::nullopt;
  Numbers numbers{value.shape()};
  const std::span<const std::byte> bytes = value.storage()->bytes;
  for (size_t offset = 0; offset < bytes.size(); offset += size_in_bytes(value.dtype())) {
    numbers.values.push_back(convert(DType::Float64, expr::read_scalar(value.dtype(), &bytes[offset])).real);
    if (!std::isfinite(numbers.values.back())) return std::nullopt;
  }
  return numbers;
}

std::optional<Grid> grid_of(const graph::Node& node) {
  const bool quantizes = node.op.as<ops::Quantize>() != nullptr;
  const DType real = (quantizes ? node.inputs : node.results)[0].dtype();
  const DType steps = (quantizes ? node.results : node.inputs)[0].dtype();
  if (real != DType::Float32 || (steps != DType::Int8 && steps != DType::UInt8)) return std::nullopt;
  const std::optional<Numbers> scales = numbers_of(node.inputs[1]);
  std::optional<Numbers> zero_points =
      node.inputs.size() == 3 ? numbers_of(node.inputs[2]) : Numbers{{}, {0}};
  if (!scales || !zero_points || std::ranges::min(scales->values) <= 0) return std::nullopt;
  for (double& zero_point : zero_points->values) zero_point -= steps == DType::UInt8 ? kOffsetOfUnsigned : 0;
  return Grid{*scales, *zero_points};
}

Value Quantized::centered(graph::Builder& g) const {
  return g.add(ops::kSub, {ops::cast(g, steps, DType::Int32), grid.zero_points.as_constant(DType::Int32)});
}

std::optional<Quantized> as_quantized(graph::Builder& g, const Value& real) {
  return through_views(g, real, kMostViews);
}

Value steps_as(graph::Builder& g, const Value& steps, DType type) {
  return type == DType::Int8 ? steps : flipped(g, ops::cast(g, steps, DType::UInt8));
}

}  // namespace tilery::passes
