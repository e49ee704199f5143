#include "ops/view.h"

#include <algorithm>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "ops/stages.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

Axes axes_longer_than_one(const Shape& shape) {
  Axes axes = axis_range(0, static_cast<int>(shape.size()));
  std::erase_if(axes, [&](int axis) { return shape[axis] == 1; });
  return axes;
}

Axes other_axes(const Axes& axes, int rank) {
  expect_axes(axes, rank);
  Axes others = axis_range(0, rank);
  std::erase_if(others, [&](int axis) { return std::ranges::count(axes, axis) != 0; });
  return others;
}

// Axes at either end that a reshape leaves alone keep their index, which spares divisions by symbolic sizes.
Indices reshaped_indices(const Indices& at, const Shape& result, const Shape& input) {
  Axes from = axes_longer_than_one(input);
  Axes to = axes_longer_than_one(result);
  Indices indices(input.size(), 0);
  for (int side = 0; side < 2; ++side) {
    while (!from.empty() && !to.empty() && input[from.back()] == result[to.back()]) {
      indices[from.back()] = at[to.back()];
      from.pop_back();
      to.pop_back();
    }
    std::ranges::reverse(from);
    std::ranges::reverse(to);
  }
  if (from.empty()) return indices;
  Indices middle =
      expr::unflatten_index(expr::flatten_index(pick(at, to), pick(result, to)), pick(input, from));
  for (size_t i = 0; i < from.size(); ++i) indices[from[i]] = middle[i];
  return indices;
}

void require_sizes(const Shape& shape, Assertions& assertions) {
  graph::check_limits(shape);
  for (const Expr& size : shape) {
    if (size.as_integer()) continue;
    assertions.require(less_equal(0, size),
                       fmt::format("the shape {} has a negative size", expr::to_string(shape)));
  }
}

// Clamps to [low, high]; `high` wins where the two cross, as they do on an empty axis.
Expr clamped_bound(const Expr& bound, const Expr& extent, const Expr& low, const Expr& high) {
  // Exporters write "to the end" as a huge number, on which index arithmetic would overflow.
  std::optional<int64_t> known = bound.as_integer();
  if (known && *known >= graph::kMaxElements) return high;
  if (known && *known <= -graph::kMaxElements) return minimum(low, high);
  return minimum(maximum(select(less(bound, 0), bound + extent, bound), low), high);
}

}  // namespace

TensorType Reshape::infer(Types inputs, Assertions& assertions) const {
  const TensorType& x = expect_one(inputs);
  require_sizes(shape, assertions);
  assertions.require(
      equal(expr::element_count(x.shape), expr::element_count(shape)),
      fmt::format("cannot reshape {} to {}", expr::to_string(x.shape), expr::to_string(shape)));
  return {x.dtype, shape};
}

Buffer Reshape::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const Buffer& x = inputs[0];
  return b.compute(name, result.shape,
                   [&](const Indices& at) { return x(reshaped_indices(at, result.shape, x.shape())); });
}

Value reshape(graph::Builder& g, const Value& x, Shape shape) {
  for (Expr& size : shape) size = expr::simplify(size);
  const Value& source = graph::producer_as<Reshape>(x) ? x.producer()->inputs[0] : x;
  if (x.shape() == shape) return x;
  return source.shape() == shape ? source : g.add(Reshape{std::move(shape)}, {source});
}

Value squeeze(graph::Builder& g, const Value& x, const Axes& axes) {
  Axes kept = other_axes(axes, x.rank());
  for (int axis : axes) {
    g.require(equal(x.shape()[axis], 1),
              fmt::format("cannot squeeze axis {} of {}", axis, expr::to_string(x.shape())));
  }
  return reshape(g, x, pick(x.shape(), kept));
}

Value unsqueeze(graph::Builder& g, const Value& x, const Axes& axes_of_result) {
  Shape shape(x.rank() + axes_of_result.size(), 1);
  Axes kept = other_axes(axes_of_result, static_cast<int>(shape.size()));
  for (int i = 0; i < x.rank(); ++i) shape[kept[i]] = x.shape()[i];
  return reshape(g, x, shape);
}

Value raise_rank(graph::Builder& g, const Value& x, int rank) {
  return unsqueeze(g, x, axis_range(0, rank - x.rank()));
}

TensorType Transpose::infer(Types inputs, Assertions&) const {
  const TensorType& x = expect_one(inputs);
  if (order.size() != x.shape.size()) {
    throw invalid_model("cannot transpose {} by {}", expr::to_string(x.shape), graph::to_string(order));
  }
  expect_axes(order, x.rank());
  return {x.dtype, pick(x.shape, order)};
}

Buffer Transpose::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  return b.compute(name, result.shape,
                   [&](const Indices& at) { return inputs[0](pick(at, inverse_of(order))); });
}

Value transpose(graph::Builder& g, const Value& x, const Axes& order) {
  Assertions none;
  Transpose{order}.infer({&x.type(), 1}, none);
  const auto* earlier = graph::producer_as<Transpose>(x);
  const Value& source = earlier ? x.producer()->inputs[0] : x;
  Axes combined = earlier ? pick(earlier->order, order) : order;
  return std::ranges::is_sorted(combined) ? source : g.add(Transpose{combined}, {source});
}

Slice Slice::whole(const Shape& shape) {
  Slice all;
  for (const Expr& size : shape) all.runs.push_back({0, size});
  return all;
}

Slice::Run Slice::clamped(const Expr& extent, const Expr& start, const Expr& stop, int64_t step) {
  if (step == 0) throw invalid_model("a slice's step cannot be 0");
  step = std::clamp(step, -graph::kMaxElements, graph::kMaxElements);
  Expr high = step > 0 ? extent : extent - 1;
  Expr first = clamped_bound(start, extent, 0, high);
  Expr end = clamped_bound(stop, extent, step > 0 ? 0 : -1, high);
  Expr size = step > 0 ? ceil_div(end - first, step) : ceil_div(first - end, -step);
  size = expr::simplify(maximum(size, 0));
  return {expr::simplify(first), size, size == 1 ? 1 : step};
}

std::string Slice::attributes() const {
  Shape starts, steps;
  for (const Run& run : runs) {
    starts.push_back(run.start);
    steps.emplace_back(run.step);
  }
  return "start=" + expr::to_string(starts) +
         (steps == Shape(steps.size(), 1) ? "" : ", step=" + expr::to_string(steps));
}

TensorType Slice::infer(Types inputs, Assertions&) const {
  const TensorType& x = expect_one(inputs);
  if (runs.size() != x.shape.size())
    throw invalid_model("cannot slice {} axes of {}", runs.size(), expr::to_string(x.shape));
  Shape shape;
  for (const Run& run : runs) shape.push_back(run.size);
  return {x.dtype, shape};
}

Buffer Slice::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  return b.compute(name, result.shape, [&](Indices at) {
    for (size_t i = 0; i < at.size(); ++i) at[i] = runs[i].start + at[i] * runs[i].step;
    return inputs[0](at);
  });
}

Value slice(graph::Builder& g, const Value& x, Slice part) {
  return part == Slice::whole(x.shape()) ? x : g.add(std::move(part), {x});
}

TensorType Expand::infer(Types inputs, Assertions& assertions) const {
  const TensorType& x = expect_one(inputs);
  require_sizes(shape, assertions);
  return {x.dtype, broadcast_shapes(x.shape, shape, assertions)};
}

Buffer Expand::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const Buffer& x = inputs[0];
  return b.compute(name, result.shape,
                   [&](const Indices& at) { return x(broadcast_indices(at, result.shape, x.shape())); });
}

Value expand(graph::Builder& g, const Value& x, Shape shape) {
  for (Expr& size : shape) size = expr::simplify(size);
  auto is_kept = [](const Expr& wanted, const Expr& size) { return wanted == 1 || wanted == size; };
  bool changes_nothing = shape.size() <= x.shape().size() &&
                         std::equal(shape.rbegin(), shape.rend(), x.shape().rbegin(), is_kept);
  return changes_nothing ? x : g.add(Expand{std::move(shape)}, {x});
}

}  // namespace tilery::ops
