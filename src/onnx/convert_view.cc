// Operators that move elements without changing them.
#include <algorithm>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "onnx/converters.h"
#include "ops/extend.h"
#include "ops/indexing.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;

template <class T>
T required(std::optional<T> list, std::string_view name) {
  if (!list) throw invalid_model("'{}' is missing", name);
  return *std::move(list);
}

void expect_length(std::string_view name, size_t length, size_t expected) {
  if (length != expected)
    throw invalid_model("'{}' has {} elements, but must have {}", name, length, expected);
}

// The size that a reshape's -1 stands for. Equal factors cancel first, which keeps symbolic sizes simple.
Expr missing_size(Shape input, const Shape& others) {
  graph::check_limits(others);
  Expr divisor = 1;
  for (const Expr& size : others) {
    if (size == 0) throw invalid_model("a shape cannot have both -1 and a size of 0");
    if (auto same = std::ranges::find(input, size); same != input.end()) {
      input.erase(same);
    } else {
      divisor = divisor * size;
    }
  }
  return floor_div(expr::element_count(input), divisor);
}

Values reshape(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Shape shape = node.input_sizes(1);
  if (!node.flag("allowzero")) {
    for (size_t i = 0; i < shape.size(); ++i) {
      Expr copied = i < x.shape().size() ? x.shape()[i] : Expr();
      if (shape[i] == 0 && !copied.defined())
        throw invalid_model("the shape copies axis {}, which the input lacks", i);
      if (shape[i] == 0) shape[i] = copied;
      if (shape[i].as_integer() || shape[i] == copied || !copied.defined()) continue;
      // Allowing for a 0 that means "copy" would make every later shape conditional.
      g.require(less(0, shape[i]) | equal(copied, 0),
                fmt::format("the size {} cannot be 0 here", expr::to_string(shape[i])));
    }
  }
  if (auto unknown = std::ranges::find(shape, Expr(-1)); unknown != shape.end()) {
    Shape others = shape;
    others.erase(others.begin() + (unknown - shape.begin()));
    *unknown = missing_size(x.shape(), others);
  }
  return {ops::reshape(g, x, shape)};
}

Values flatten(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  int64_t given = node.integer("axis", 1);
  int axis = given == x.rank() ? x.rank() : to_axis(given, x.rank());
  std::span<const Expr> shape = x.shape();
  return {
      ops::reshape(g, x, {expr::element_count(shape.first(axis)), expr::element_count(shape.subspan(axis))})};
}

Values squeeze(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  if (std::optional<Axes> axes = node.axes_from(1, 13, x.rank())) return {ops::squeeze(g, x, *axes)};
  Shape shape = x.shape();
  std::erase(shape, Expr(1));
  for (const Expr& size : shape) {
    g.require(~equal(size, 1),
              fmt::format("the size {} cannot be 1: without axes, that would change the rank",
                          expr::to_string(size)));
  }
  return {ops::reshape(g, x, shape)};
}

Values unsqueeze(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  size_t rank = x.rank() + required(node.sizes_from("axes", 1, 13), "axes").size();
  graph::check_limits(Shape(rank, 1));
  return {ops::unsqueeze(g, x, *node.axes_from(1, 13, static_cast<int>(rank)))};
}

Values transpose(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Axes order;
  if (node.has("perm")) {
    for (int64_t axis : node.integers("perm")) order.push_back(to_axis(axis, x.rank()));
  } else {
    for (int axis = x.rank() - 1; axis >= 0; --axis) order.push_back(axis);
  }
  return {ops::transpose(g, x, order)};
}

Values concat(Builder& g, NodeReader& node) {
  Values parts = node.all_inputs();
  return {ops::concat(g, parts, to_axis(node.integer("axis"), parts[0].rank()))};
}

Shape split_sizes(Builder& g, NodeReader& node, const Expr& extent) {
  size_t parts = node.output_count();
  if (std::optional<Shape> given = node.sizes_from("split", 1, 13)) {
    expect_length("split", given->size(), parts);
    return *given;
  }
  if (node.has("num_outputs")) {
    if (node.integer("num_outputs") != parts)
      throw invalid_model("'num_outputs' is not the number of its outputs");
  } else {
    g.require(equal(floor_mod(extent, parts), 0),
              fmt::format("cannot split {} into {} equal parts", expr::to_string(extent), parts));
  }
  Shape sizes(parts, ceil_div(extent, parts));
  sizes.back() = extent - sizes[0] * (parts - 1);
  return sizes;
}

Values split(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  int axis = to_axis(node.integer("axis", 0), x.rank());
  const Expr& extent = x.shape()[axis];
  Shape sizes = split_sizes(g, node, extent);

  std::string mismatch =
      fmt::format("cannot split {} into {}", expr::to_string(extent), expr::to_string(sizes));
  std::vector<ops::Slice::Run> runs;
  Expr start = 0;
  for (const Expr& size : sizes) {
    graph::check_limits({size});
    g.require(less_equal(0, size), mismatch);
    runs.push_back({start, expr::simplify(size)});
    start = expr::simplify(start + size);
  }
  g.require(equal(start, extent), mismatch);

  Values parts;
  for (const ops::Slice::Run& run : runs) {
    ops::Slice part = ops::Slice::whole(x.shape());
    part.runs[axis] = run;
    parts.push_back(ops::slice(g, x, part));
  }
  return parts;
}

Values slice(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Shape starts = required(node.sizes_from("starts", 1, 10), "starts");
  Shape ends = required(node.sizes_from("ends", 2, 10), "ends");
  Axes axes = node.axes_from(3, 10, x.rank()).value_or(ops::axis_range(0, static_cast<int>(starts.size())));
  std::vector<int64_t> steps =
      node.has_input(4) ? node.input_integers(4) : std::vector<int64_t>(starts.size(), 1);
  expect_length("ends", ends.size(), starts.size());
  expect_length("axes", axes.size(), starts.size());
  expect_length("steps", steps.size(), starts.size());
  ops::expect_axes(axes, x.rank());

  ops::Slice part = ops::Slice::whole(x.shape());
  for (size_t i = 0; i < axes.size(); ++i) {
    part.runs[axes[i]] = ops::Slice::clamped(x.shape()[axes[i]], starts[i], ends[i], steps[i]);
  }
  return {ops::slice(g, x, part)};
}

Values pad(Builder& g, NodeReader& node) {
  using Mode = ops::Pad::Mode;
  Value x = node.input(0);
  std::string_view spelled = node.choice("mode", {"constant", "edge", "reflect", "wrap"});
  Mode mode = spelled == "constant"  ? Mode::Constant
              : spelled == "edge"    ? Mode::Edge
              : spelled == "reflect" ? Mode::Reflect
                                     : Mode::Wrap;
  Shape amounts = required(node.sizes_from("pads", 1, 11), "pads");
  Axes axes = node.axes_from(3, 11, x.rank()).value_or(ops::axis_range(0, x.rank()));
  expect_length("pads", amounts.size(), 2 * axes.size());
  ops::expect_axes(axes, x.rank());

  ops::Pad padding{mode, Shape(x.rank(), 0), Shape(x.rank(), 0)};
  for (size_t i = 0; i < axes.size(); ++i) {
    padding.before[axes[i]] = amounts[i];
    padding.after[axes[i]] = amounts[axes.size() + i];
  }
  Value fill = node.has_input(2) ? ops::reshape(g, node.input(2), {})
                                 : graph::scalar(x.dtype(), node.opset() < 11 ? node.real("value", 0) : 0);
  return {ops::pad(g, x, padding, fill)};
}

Values expand(Builder& g, NodeReader& node) { return {ops::expand(g, node.input(0), node.input_sizes(1))}; }

Values tile(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Shape repeats = node.input_sizes(1);
  expect_length("repeats", repeats.size(), x.rank());
  Shape with_gaps, repeated, merged;
  for (int i = 0; i < x.rank(); ++i) {
    with_gaps.insert(with_gaps.end(), {1, x.shape()[i]});
    repeated.insert(repeated.end(), {repeats[i], x.shape()[i]});
    graph::check_limits(repeated);
    merged.push_back(repeats[i] * x.shape()[i]);
  }
  return {ops::reshape(g, ops::expand(g, ops::reshape(g, x, with_gaps), repeated), merged)};
}

template <class Lookup>
Values gather(Builder& g, NodeReader& node) {
  Value data = node.input(0);
  return {g.add(Lookup{to_axis(node.integer("axis", 0), data.rank())}, {data, node.input(1)})};
}

}  // namespace

ConverterTable view_converters() {
  return {
      {"Concat", concat},
      {"Expand", expand},
      {"Flatten", flatten},
      {"Gather", gather<ops::Gather>},
      {"GatherElements", gather<ops::GatherElements>},
      {"Pad", pad},
      {"Reshape", reshape},
      {"Slice", slice},
      {"Split", split},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace tilery::onnx
