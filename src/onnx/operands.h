// Ways to read a node's operands that several families of converters share.
#pragma once

#include "onnx/node_reader.h"
#include "ops/window.h"

namespace tilery::onnx {

void expect_length(std::string_view name, size_t length, size_t expected);
// An attribute with `length` integers, by default all `otherwise`.
std::vector<int64_t> list_of(NodeReader& node, std::string_view name, size_t length, int64_t otherwise);
// The only element of an input, as a tensor of rank 0 or as a size.
Value input_scalar(graph::Builder& g, NodeReader& node, size_t i);
Expr input_size(graph::Builder& g, NodeReader& node, size_t i);
// In its working type. The second takes only floats.
Value widened(graph::Builder& g, const Value& x);
Value widened_floats(graph::Builder& g, const Value& x);
// The attributes "strides", "dilations", "pads" and "auto_pad".
ops::Window read_window(NodeReader& node, const Shape& image, const std::vector<int64_t>& sizes);
std::string_view read_auto_pad(NodeReader& node);

// Different axes of a tensor, which may be known only when the model runs. Ranks never depend on which they
// are, so every question about them has an expression as its answer.
class AxisList {
 public:
  AxisList(graph::Builder& g, Shape axes, int rank);
  // The list named "axes", as in NodeReader::sizes_from; by default the first `count` axes.
  static AxisList read(graph::Builder& g, NodeReader& node, size_t i, int moved_in, int rank, size_t count);

  size_t size() const { return axes_.size(); }
  const Expr& operator[](size_t i) const { return axes_[i]; }
  std::optional<Axes> known() const;

  Expr contains(int axis) const;
  // Of `values`, one for each listed axis, the one for `axis`.
  Expr value_for(int axis, std::span<const Expr> values, Expr otherwise) const;
  // A shape without the listed axes, and one with a 1 at each of them.
  Shape removed_from(graph::Builder& g, const Shape& shape) const;
  Shape inserted_in(graph::Builder& g, const Shape& shape) const;

 private:
  // How many axes before this one are not listed.
  Expr rank_among_others(int axis) const;

  Shape axes_;
};

// Applies `work` along an axis. If only the run can tell which, it is the middle one of `x` seen as
// [before, axis, after, kept...], where some last axes are kept as they are.
Value along_axis(graph::Builder& g, const Value& x, const Expr& axis,
                 const std::function<Value(const Value& x, int axis)>& work, int kept = 0);

}  // namespace tilery::onnx
