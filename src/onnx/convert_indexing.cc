// Operators that choose elements by positions, conditions or order.
#include <algorithm>

#include "onnx/converters.h"
#include "onnx/operands.h"
#include "ops/computation.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/scatter.h"
#include "ops/sort.h"
#include "ops/stages.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using ops::Buffers;
using ops::Indices;

template <class Lookup>
Values gather(Builder& g, NodeReader& node) {
  Value data = node.input(0);
  return {g.add(Lookup{to_axis(node.integer("axis", 0), data.rank())}, {data, node.input(1)})};
}

Values gather_nd(Builder& g, NodeReader& node) {
  Value data = node.input(0);
  int64_t batch_rank = node.integer("batch_dims", 0);
  if (batch_rank < 0 || batch_rank >= data.rank())
    throw invalid_model("'batch_dims' cannot be {}", batch_rank);
  return {ops::gather_nd(g, data, node.input(1), static_cast<int>(batch_rank))};
}

ops::Merge read_merge(NodeReader& node) {
  using expr::Op;
  return node.choice<ops::Merge>(
      "reduction",
      {{"none", std::nullopt}, {"add", Op::Add}, {"mul", Op::Mul}, {"min", Op::Min}, {"max", Op::Max}});
}

Values scatter_nd(Builder& g, NodeReader& node) {
  return {ops::scatter_nd(g, node.input(0), node.input(1), node.input(2), read_merge(node))};
}

Values scatter_elements(Builder& g, NodeReader& node) {
  Value data = node.input(0);
  return {ops::scatter_elements(g, data, node.input(1), node.input(2),
                                to_axis(node.integer("axis", 0), data.rank()), read_merge(node))};
}

Values nonzero(Builder& g, NodeReader& node) { return {ops::nonzero(g, node.input(0))}; }

// The input and the attribute "axis"; without one, the input as a list.
std::pair<Value, int> input_and_axis(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  if (node.has("axis")) return {x, to_axis(node.integer("axis"), x.rank())};
  return {ops::reshape(g, x, {expr::element_count(x.shape())}), 0};
}

Values compress(Builder& g, NodeReader& node) {
  auto [x, axis] = input_and_axis(g, node);
  Value condition = node.input(1);
  ops::expect_rank(condition, 1, "the condition");
  if (condition.dtype() != DType::Bool) throw invalid_model("the condition must be bool");
  return {g.add(ops::Gather{axis}, {x, ops::squeeze(g, ops::nonzero(g, condition), {0})})};
}

Values unique(Builder& g, NodeReader& node) {
  auto [x, axis] = input_and_axis(g, node);
  Axes order = ops::axis_range(0, x.rank());
  std::rotate(order.begin(), order.begin() + axis, order.begin() + axis + 1);
  Value slices = ops::transpose(g, x, order);
  Value matrix =
      ops::reshape(g, slices, {x.shape()[axis], expr::element_count(ops::after(slices.shape(), 1))});
  ops::UniqueRows rows = ops::unique_rows(g, matrix, node.flag("sorted", true));
  return {g.add(ops::Gather{axis}, {x, rows.first_positions}), rows.first_positions, rows.numbers,
          rows.counts};
}

Values top_k(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  int axis = to_axis(node.integer("axis", -1), x.rank());
  node.ignore("sorted");  // the results always are
  Expr k = node.opset() < 10 ? node.integer("k") : input_size(g, node, 1);
  Value positions = ops::top_positions(g, x, axis, k, node.flag("largest", true));
  return {g.add(ops::GatherElements{axis}, {x, positions}), positions};
}

Values one_hot(Builder& g, NodeReader& node) {
  Value indices = ops::cast(g, node.input(0), DType::Int64);
  Expr depth =
      g.read_sizes(ops::cast(g, input_scalar(g, node, 1), DType::Int64), {0, graph::kMaxElements})[0];
  Value off_and_on = node.input(2);
  ops::require_shape(g, off_and_on, {2}, "the values");
  int axis = to_axis(node.integer("axis", -1), indices.rank() + 1);
  Shape shape = indices.shape();
  shape.insert(shape.begin() + axis, depth);
  bool wraps = node.opset() >= 11;
  return {ops::tabulate(
      g, "one_hot", {indices, off_and_on}, {off_and_on.dtype(), shape}, [=](Buffers in, const Indices& at) {
        Expr index = in[0](ops::joined({ops::first_of(at, axis), ops::after(at, axis + 1)}));
        Expr is_on = equal(index, cast(DType::Int64, at[axis]));
        if (wraps) is_on = is_on | equal(index, cast(DType::Int64, at[axis] - depth));
        return select(is_on, in[1]({1}), in[1]({0}));
      })};
}

Values triangle(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  ops::expect_least_rank(x, 2, "the input");
  Value k = node.has_input(1) ? input_scalar(g, node, 1) : graph::scalar(DType::Int64, 0);
  ops::expect_indices(k, "k");
  bool upper = node.flag("upper", true);
  return {ops::tabulate(g, "triangle", {x, k}, x.type(), [upper](Buffers in, const Indices& at) {
    Expr diagonal = cast(DType::Int64, at.back() - at[at.size() - 2]);
    Expr limit = cast(DType::Int64, in[1]({}));
    return select(upper ? less_equal(limit, diagonal) : less_equal(diagonal, limit), in[0](at), 0);
  })};
}

Values reverse_sequence(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Value lengths = node.input(1);
  int time = to_axis(node.integer("time_axis", 0), x.rank());
  int batch = to_axis(node.integer("batch_axis", 1), x.rank());
  ops::expect_axes({time, batch}, 2);
  ops::expect_indices(lengths, "the lengths");
  ops::require_shape(g, lengths, {x.shape()[batch]}, "the lengths");
  return {ops::tabulate(g, "reverse_sequence", {x, lengths}, x.type(), [=](Buffers in, const Indices& at) {
    Expr length = ops::clamped_index(in[1]({at[batch]}));
    Expr source = checked(ops::is_within(length, in[0].shape()[time] + 1),
                          select(less(at[time], length), length - 1 - at[time], at[time]),
                          "a sequence's length is out of range");
    return in[0](ops::replaced(at, {time}, source));
  })};
}

}  // namespace

ConverterTable indexing_converters() {
  return {
      {"Compress", compress},
      {"Gather", gather<ops::Gather>},
      {"GatherElements", gather<ops::GatherElements>},
      {"GatherND", gather_nd},
      {"NonZero", nonzero},
      {"OneHot", one_hot},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", scatter_nd},
      {"TopK", top_k},
      {"Trilu", triangle},
      {"Unique", unique},
  };
}

}  // namespace tilery::onnx
