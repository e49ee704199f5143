// Operators that move elements without changing them.
#include <algorithm>

#include "expr/printer.h"
#include "expr/simplify.h"
#include "onnx/converters.h"
#include "onnx/operands.h"
#include "ops/computation.h"
#include "ops/extend.h"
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

// Whether it is an element of a tensor, which may be anything, and not a formula of sizes.
bool is_from_data(const Expr& e) { return e.op() == expr::Op::Variable && e.declared_range().min < 0; }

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

// The shape that a reshape asks for, when only the run can tell which sizes are 0 or -1.
Shape resolved_at_run_time(Builder& g, const Shape& input, Shape shape, bool zero_copies) {
  Expr unknowns = 0;
  Expr known_count = 1;
  Shape given = shape;
  for (size_t i = 0; i < shape.size(); ++i) {
    g.require(less_equal(-1, given[i]) & less_equal(given[i], graph::kMaxElements),
              "a size of the shape is out of range");
    if (zero_copies && i < input.size()) shape[i] = select(equal(given[i], 0), input[i], given[i]);
    if (zero_copies && i >= input.size())
      g.require(~equal(given[i], 0), fmt::format("the shape copies axis {}, which the input lacks", i));
    unknowns = unknowns + select(less(given[i], 0), 1, 0);
    known_count = known_count * select(less(given[i], 0), 1, shape[i]);
  }
  g.require(equal(unknowns, 0) | (equal(unknowns, 1) & less(0, known_count)),
            "a shape with -1 cannot have another, nor a size of 0");
  Expr missing = floor_div(expr::element_count(input), maximum(known_count, 1));
  for (size_t i = 0; i < shape.size(); ++i) shape[i] = select(less(given[i], 0), missing, shape[i]);
  return ops::abbreviated(g, shape);
}

Values reshape(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Shape shape = node.input_sizes(1);
  if (std::ranges::any_of(shape, is_from_data)) {
    graph::check_limits(Shape(shape.size(), 1));
    return {ops::reshape(g, x, resolved_at_run_time(g, x.shape(), shape, !node.flag("allowzero")))};
  }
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

Values flatten_to_matrix(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  int64_t given = node.integer("axis", 1);
  int axis = given == x.rank() ? x.rank() : to_axis(given, x.rank());
  std::span<const Expr> shape = x.shape();
  return {
      ops::reshape(g, x, {expr::element_count(shape.first(axis)), expr::element_count(shape.subspan(axis))})};
}

Values squeeze(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  if (std::optional<Shape> listed = node.sizes_from("axes", 1, 13)) {
    AxisList axes(g, *listed, x.rank());
    for (int i = 0; i < x.rank(); ++i) {
      g.require(~axes.contains(i) | equal(x.shape()[i], 1),
                fmt::format("cannot squeeze axis {} of {}", i, expr::to_string(x.shape())));
    }
    return {ops::reshape(g, x, axes.removed_from(g, x.shape()))};
  }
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
  Shape listed = required(node.sizes_from("axes", 1, 13), "axes");
  size_t rank = x.rank() + listed.size();
  graph::check_limits(Shape(rank, 1));
  return {ops::reshape(g, x, AxisList(g, listed, static_cast<int>(rank)).inserted_in(g, x.shape()))};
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

// "To the end" is written as a huge number, on which arithmetic would overflow.
Shape tamed(Shape bounds, bool even_constants) {
  for (Expr& bound : bounds) {
    if (even_constants || is_from_data(bound))
      bound = ops::clamp(bound, -graph::kMaxElements, graph::kMaxElements);
  }
  return bounds;
}

// A slice whose steps or axes only the run can tell.
Value slice_at_run_time(Builder& g, const Value& x, const AxisList& axes, const Shape& starts,
                        const Shape& ends, const Shape& steps) {
  for (const Expr& step : steps) g.require(~equal(step, 0), "a slice's step cannot be 0");
  Shape firsts, sizes, strides;
  for (int i = 0; i < x.rank(); ++i) {
    const Expr& extent = x.shape()[i];
    Expr step = strides.emplace_back(axes.value_for(i, steps, 1));
    Expr back = select(less(step, 0), 1, 0);
    auto position = [&](const Expr& bound, const Expr& low) {
      return ops::clamp(select(less(bound, 0), bound + extent, bound), low, extent - back);
    };
    Expr first = firsts.emplace_back(position(axes.value_for(i, starts, 0), 0));
    Expr distance = position(axes.value_for(i, ends, extent), -back) - first;
    Expr size =
        ceil_div(maximum(select(less(step, 0), -distance, distance), 0), maximum(maximum(step, -step), 1));
    sizes.push_back(select(axes.contains(i), size, extent));
  }
  return ops::tabulate(g, "slice", {x}, {x.dtype(), ops::abbreviated(g, sizes)},
                       [=](ops::Buffers in, ops::Indices at) {
                         for (size_t i = 0; i < at.size(); ++i) at[i] = firsts[i] + at[i] * strides[i];
                         return in[0](at);
                       });
}

Values slice(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Shape starts = required(node.sizes_from("starts", 1, 10), "starts");
  Shape ends = required(node.sizes_from("ends", 2, 10), "ends");
  AxisList axes = AxisList::read(g, node, 3, 10, x.rank(), starts.size());
  Shape steps = node.has_input(4) ? node.input_sizes(4) : Shape(starts.size(), 1);
  expect_length("ends", ends.size(), starts.size());
  expect_length("axes", axes.size(), starts.size());
  expect_length("steps", steps.size(), starts.size());

  bool is_irregular =
      !axes.known() || std::ranges::any_of(steps, [](const Expr& step) { return !step.as_integer(); });
  starts = tamed(starts, is_irregular);
  ends = tamed(ends, is_irregular);
  if (is_irregular) return {slice_at_run_time(g, x, axes, starts, ends, tamed(steps, true))};

  ops::Slice part = ops::Slice::whole(x.shape());
  for (size_t i = 0; i < axes.size(); ++i) {
    int64_t axis = *axes[i].as_integer();
    part.runs[axis] = ops::Slice::clamped(x.shape()[axis], starts[i], ends[i], *steps[i].as_integer());
  }
  return {ops::slice(g, x, part)};
}

Values pad(Builder& g, NodeReader& node) {
  using Mode = ops::Pad::Mode;
  Value x = node.input(0);
  Mode mode = node.choice<Mode>(
      "mode",
      {{"constant", Mode::Constant}, {"edge", Mode::Edge}, {"reflect", Mode::Reflect}, {"wrap", Mode::Wrap}});
  Shape amounts = required(node.sizes_from("pads", 1, 11), "pads");
  AxisList axes = AxisList::read(g, node, 3, 11, x.rank(), x.rank());
  expect_length("pads", amounts.size(), 2 * axes.size());

  ops::Pad padding{mode};
  for (int i = 0; i < x.rank(); ++i) {
    padding.before.push_back(axes.value_for(i, amounts, 0));
    padding.after.push_back(axes.value_for(i, ops::after(amounts, axes.size()), 0));
  }
  Value fill = node.has_input(2) ? ops::reshape(g, node.input(2), {})
                                 : graph::scalar(x.dtype(), node.opset() < 11 ? node.real("value", 0) : 0);
  return {ops::pad(g, x, padding, fill)};
}

Values center_crop_pad(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Shape sizes = node.input_sizes(1);
  AxisList axes = AxisList::read(g, node, 0, INT32_MAX, x.rank(), x.rank());
  expect_length("shape", sizes.size(), axes.size());
  ops::Pad padding{ops::Pad::Mode::Constant};
  for (int i = 0; i < x.rank(); ++i) {
    // An odd element is added, or dropped, at the end.
    Expr growth = axes.value_for(i, sizes, x.shape()[i]) - x.shape()[i];
    Expr before = select(less(growth, 0), -floor_div(-growth, 2), floor_div(growth, 2));
    padding.before.push_back(expr::simplify(before));
    padding.after.push_back(expr::simplify(growth - before));
  }
  return {ops::pad(g, x, padding, graph::scalar(x.dtype(), 0))};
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

int64_t block_size(NodeReader& node) {
  ops::expect_rank(node.input(0), 4, "the input");
  int64_t size = node.integer("blocksize");
  if (size < 1 || size > INT16_MAX) throw invalid_model("'blocksize' cannot be {}", size);
  return size;
}

Values depth_to_space(Builder& g, NodeReader& node) {
  int64_t block = block_size(node);
  Value x = node.input(0);
  const Shape& s = x.shape();
  Expr channels = floor_div(s[1], block * block);
  Value blocks = node.choice("mode", {"DCR", "CRD"}) == "DCR"
                     ? ops::transpose(g, ops::reshape(g, x, {s[0], block, block, channels, s[2], s[3]}),
                                      {0, 3, 4, 1, 5, 2})
                     : ops::transpose(g, ops::reshape(g, x, {s[0], channels, block, block, s[2], s[3]}),
                                      {0, 1, 4, 2, 5, 3});
  return {ops::reshape(g, blocks, {s[0], channels, s[2] * block, s[3] * block})};
}

Values space_to_depth(Builder& g, NodeReader& node) {
  int64_t block = block_size(node);
  Value x = node.input(0);
  const Shape& s = x.shape();
  Expr height = floor_div(s[2], block);
  Expr width = floor_div(s[3], block);
  Value blocks =
      ops::transpose(g, ops::reshape(g, x, {s[0], s[1], height, block, width, block}), {0, 3, 5, 1, 2, 4});
  return {ops::reshape(g, blocks, {s[0], s[1] * (block * block), height, width})};
}

}  // namespace

ConverterTable view_converters() {
  return {
      {"CenterCropPad", center_crop_pad},
      {"Concat", concat},
      {"DepthToSpace", depth_to_space},
      {"Expand", expand},
      {"Flatten", flatten_to_matrix},
      {"Pad", pad},
      {"Reshape", reshape},
      {"Slice", slice},
      {"SpaceToDepth", space_to_depth},
      {"Split", split},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", transpose},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace tilery::onnx
