#include "onnx/operands.h"

#include "expr/printer.h"
#include "expr/simplify.h"
#include "ops/computation.h"
#include "ops/elementwise.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {

void expect_length(std::string_view name, size_t length, size_t expected) {
  if (length != expected)
    throw invalid_model("'{}' has {} elements, but must have {}", name, length, expected);
}

std::vector<int64_t> list_of(NodeReader& node, std::string_view name, size_t length, int64_t otherwise) {
  std::vector<int64_t> list = node.has(name) ? node.integers(name) : std::vector<int64_t>(length, otherwise);
  expect_length(name, list.size(), length);
  return list;
}

Value input_scalar(graph::Builder& g, NodeReader& node, size_t i) {
  return ops::reshape(g, node.input(i), {});
}

Expr input_size(graph::Builder& g, NodeReader& node, size_t i) {
  ops::expect_indices(node.input(i), fmt::format("input {}", i));
  return g.read_sizes(input_scalar(g, node, i))[0];
}

std::string_view read_auto_pad(NodeReader& node) {
  return node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

ops::Window read_window(NodeReader& node, const Shape& image, const std::vector<int64_t>& sizes) {
  size_t rank = sizes.size();
  if (rank == 0 || image.size() != rank + 2)
    throw invalid_model("a window of {} axes cannot slide over the shape {}", rank, expr::to_string(image));
  std::vector<int64_t> strides = list_of(node, "strides", rank, 1);
  std::vector<int64_t> dilations = list_of(node, "dilations", rank, 1);
  std::vector<int64_t> pads = list_of(node, "pads", 2 * rank, 0);
  std::string_view auto_pad = read_auto_pad(node);
  if (auto_pad != "NOTSET" && pads != std::vector<int64_t>(2 * rank, 0))
    throw invalid_model("it has both 'pads' and 'auto_pad'");

  ops::Window window;
  for (size_t i = 0; i < rank; ++i) {
    ops::Slide slide{sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]};
    // Either way this checks the slide's numbers.
    ops::Slide same = ops::with_same_padding(slide, image[2 + i], auto_pad == "SAME_LOWER");
    window.slides.push_back(auto_pad.starts_with("SAME") ? same : slide);
  }
  return window;
}

AxisList::AxisList(graph::Builder& g, Shape axes, int rank) : axes_(std::move(axes)) {
  if (axes_.size() > graph::kMaxRank) throw invalid_model("it lists {} axes", axes_.size());
  for (size_t i = 0; i < axes_.size(); ++i) {
    Expr& axis = axes_[i];
    if (std::optional<int64_t> number = expr::simplify(axis).as_integer()) {
      axis = to_axis(*number, rank);
    } else {
      g.require(less_equal(-rank, axis) & less(axis, rank) & expr::boolean(rank > 0),
                fmt::format("an axis is out of range for a tensor of rank {}", rank));
      axis = floor_mod(axis, rank);
    }
    for (size_t j = 0; j < i; ++j) {
      g.require(
          ~equal(axes_[j], axis),
          fmt::format("{} is listed twice", axis.as_integer() ? "axis " + expr::to_string(axis) : "an axis"));
    }
  }
  if (axes_.size() > rank) throw invalid_model("a tensor of rank {} has no {} axes", rank, axes_.size());
}

AxisList AxisList::read(graph::Builder& g, NodeReader& node, size_t i, int moved_in, int rank, size_t count) {
  Axes first = ops::axis_range(0, static_cast<int>(count));
  return {g, node.sizes_from("axes", i, moved_in).value_or(Shape(first.begin(), first.end())), rank};
}

std::optional<Axes> AxisList::known() const {
  Axes numbers;
  for (const Expr& axis : axes_) {
    if (!axis.as_integer()) return std::nullopt;
    numbers.push_back(static_cast<int>(*axis.as_integer()));
  }
  return numbers;
}

Expr AxisList::contains(int axis) const {
  Expr is_listed = expr::boolean(false);
  for (const Expr& listed : axes_) is_listed = is_listed | equal(listed, axis);
  return is_listed;
}

Expr AxisList::value_for(int axis, std::span<const Expr> values, Expr otherwise) const {
  for (size_t i = 0; i < size(); ++i) otherwise = select(equal(axes_[i], axis), values[i], otherwise);
  return otherwise;
}

Expr AxisList::rank_among_others(int axis) const {
  Expr others = axis;
  for (const Expr& listed : axes_) others = others - select(less(listed, axis), 1, 0);
  return others;
}

Shape AxisList::removed_from(graph::Builder& g, const Shape& shape) const {
  Shape rest(shape.size() - size(), 1);
  for (int j = 0; j < std::ssize(rest); ++j) {
    // The last axis with j others before it is itself not listed.
    for (int i = j; i <= j + std::ssize(axes_); ++i)
      rest[j] = select(equal(rank_among_others(i), j), shape[i], rest[j]);
  }
  return known() ? rest : ops::abbreviated(g, rest);
}

Shape AxisList::inserted_in(graph::Builder& g, const Shape& shape) const {
  Shape longer(shape.size() + size(), 1);
  for (int j = 0; j < std::ssize(shape); ++j) {
    for (int i = j; i <= j + std::ssize(axes_); ++i)
      longer[i] = select(~contains(i) & equal(rank_among_others(i), j), shape[j], longer[i]);
  }
  return known() ? longer : ops::abbreviated(g, longer);
}

Value widened(graph::Builder& g, const Value& x) { return ops::cast(g, x, ops::working_type(x.dtype())); }

Value widened_floats(graph::Builder& g, const Value& x) {
  ops::expect_same_dtype({&x.type(), 1}, ops::Domain::Float);
  return widened(g, x);
}

Value along_axis(graph::Builder& g, const Value& x, const Expr& axis,
                 const std::function<Value(const Value& x, int axis)>& work, int kept) {
  if (axis.as_integer()) return work(x, static_cast<int>(*axis.as_integer()));
  Shape shape = ops::first_of(x.shape(), x.rank() - kept);
  Shape folded(3, 1);
  for (size_t i = 0; i < shape.size(); ++i) {
    folded[0] = folded[0] * select(less(i, axis), shape[i], 1);
    folded[1] = select(equal(i, axis), shape[i], folded[1]);
    folded[2] = folded[2] * select(less(axis, i), shape[i], 1);
  }
  folded = ops::abbreviated(g, folded);
  Value y = work(ops::reshape(g, x, ops::joined({folded, ops::after(x.shape(), shape.size())})), 1);
  if (y.shape()[1] != folded[1]) {
    for (size_t i = 0; i < shape.size(); ++i) shape[i] = select(equal(i, axis), y.shape()[1], shape[i]);
  }
  return ops::reshape(g, y, ops::joined({ops::abbreviated(g, shape), ops::after(y.shape(), 3)}));
}

}  // namespace tilery::onnx
