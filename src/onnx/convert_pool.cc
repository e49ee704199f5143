// Pools, and the reverse of one.
#include "onnx/converters.h"
#include "onnx/operands.h"
#include "ops/computation.h"
#include "ops/elementwise.h"
#include "ops/extend.h"
#include "ops/pool.h"
#include "ops/reduce.h"
#include "ops/scatter.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using Kind = ops::Reduce::Kind;

ops::Window read_pool_window(NodeReader& node) {
  ops::Window window = read_window(node, node.input(0).shape(), node.integers("kernel_shape"));
  // With auto_pad, the specification's sizes are the same in both modes.
  window.ceil_mode = node.flag("ceil_mode") && read_auto_pad(node) == "NOTSET";
  return window;
}

Axes spatial_axes(const Value& x) {
  if (x.rank() < 2) throw invalid_model("the input has rank {}, and so no channels", x.rank());
  return ops::axis_range(2, x.rank());
}

Values max_pool(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  ops::Window window = read_pool_window(node);
  bool column_major = node.flag("storage_order");
  Value largest = g.add(ops::MaxPool{window}, {x});
  if (node.output_count() == 1) return {largest};
  return {largest, ops::positions_of_pooled(g, x, largest, window, column_major)};
}

Values average_pool(Builder& g, NodeReader& node) {
  return {g.add(ops::AveragePool{read_pool_window(node), node.flag("count_include_pad")}, {node.input(0)})};
}

Converter global_pool(Kind kind) {
  return [kind](Builder& g, NodeReader& node) -> Values {
    return {ops::reduce(g, kind, node.input(0), spatial_axes(node.input(0)))};
  };
}

Converter lp_pool(bool is_global) {
  return [is_global](Builder& g, NodeReader& node) -> Values {
    Value x = node.input(0);
    DType working = ops::working_type(ops::expect_same_dtype({x}, ops::Domain::Float));
    auto p = static_cast<double>(node.integer("p", 2));
    if (p < 1) throw invalid_model("'p' must be positive");
    Value powers =
        g.add(ops::kPow, {g.add(ops::kAbs, {ops::cast(g, x, working)}), graph::scalar(working, p)});
    Value sums = is_global ? ops::reduce(g, Kind::Sum, powers, spatial_axes(x))
                           : g.add(ops::SumPool{read_pool_window(node)}, {powers});
    return {ops::cast(g, g.add(ops::kPow, {sums, graph::scalar(working, 1 / p)}), x.dtype())};
  };
}

// The indices count in the shape that the window implies, and "output_shape" then adds zeros at the ends.
Values max_unpool(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Value indices = node.input(1);
  ops::require_shape(g, indices, x.shape(), "the indices");
  ops::Window window = read_window(node, x.shape(), node.integers("kernel_shape"));
  Shape shape = x.shape();
  for (size_t i = 0; i < window.slides.size(); ++i) {
    const ops::Slide& slide = window.slides[i];
    shape[2 + i] = (shape[2 + i] - 1) * slide.stride + slide.reach() - slide.pad_before - slide.pad_after;
  }
  graph::check_limits(shape);
  auto flat = [&](const Value& v) { return ops::reshape(g, v, {expr::element_count(v.shape())}); };
  Value zero = graph::scalar(x.dtype(), 0);
  Value y =
      ops::scatter_elements(g, flat(ops::expand(g, zero, shape)), flat(indices), flat(x), 0, std::nullopt);
  y = ops::reshape(g, y, shape);
  if (!node.has_input(2)) return {y};

  ops::Pad padding{ops::Pad::Mode::Constant, Shape(x.rank(), 0), node.input_sizes(2)};
  expect_length("output_shape", padding.after.size(), shape.size());
  for (size_t i = 0; i < shape.size(); ++i) {
    g.require(less_equal(shape[i], padding.after[i]), "'output_shape' is smaller than the windows cover");
    padding.after[i] = padding.after[i] - shape[i];
  }
  return {ops::pad(g, y, padding, zero)};
}

}  // namespace

ConverterTable pool_converters() {
  return {
      {"AveragePool", average_pool},
      {"GlobalAveragePool", global_pool(Kind::Mean)},
      {"GlobalLpPool", lp_pool(/*is_global=*/true)},
      {"GlobalMaxPool", global_pool(Kind::Max)},
      {"LpPool", lp_pool(/*is_global=*/false)},
      {"MaxPool", max_pool},
      {"MaxUnpool", max_unpool},
  };
}

}  // namespace tilery::onnx
