// Operators that combine elements along axes: reductions, running totals, softmax and losses.
#include "graph/control.h"
#include "onnx/converters.h"
#include "onnx/operands.h"
#include "ops/computation.h"
#include "ops/cumulative.h"
#include "ops/elementwise.h"
#include "ops/normalization.h"
#include "ops/reduce.h"
#include "ops/stages.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using graph::TensorType;
using Kind = ops::Reduce::Kind;

// Keeps the reduced axes.
using Reducer = std::function<Value(Builder& g, const Value& x, const Axes& axes)>;

// Roots and logarithms of integers are taken in float64.
Value as_float(Builder& g, const Value& x) {
  return is_integer(x.dtype()) ? ops::cast(g, x, DType::Float64) : x;
}

Reducer plain(Kind kind) {
  return [kind](Builder& g, const Value& x, const Axes& axes) { return ops::reduce(g, kind, x, axes); };
}

Value sum_of_magnitudes(Builder& g, const Value& x, const Axes& axes) {
  return ops::reduce(g, Kind::Sum, g.add(ops::kAbs, {x}), axes);
}

Value sum_of_squares(Builder& g, const Value& x, const Axes& axes) {
  return ops::reduce(g, Kind::Sum, g.add(ops::kMul, {x, x}), axes);
}

Value length(Builder& g, const Value& x, const Axes& axes) {
  return g.add(ops::kSqrt, {sum_of_squares(g, as_float(g, x), axes)});
}

Value log_of_sum(Builder& g, const Value& x, const Axes& axes) {
  return g.add(ops::kLog, {ops::reduce(g, Kind::Sum, as_float(g, x), axes)});
}

Value log_sum_exp(Builder& g, const Value& x, const Axes& axes) {
  return ops::log_sum_exp(g, as_float(g, x), axes);
}

// Sees each axis as two, of which one has size 1: the first if the axis is listed, and otherwise the second.
// Reducing every second axis is then right whatever the list turns out to be.
Value reduce_at_run_time(Builder& g, const Reducer& reducer, const Value& x, const AxisList& axes,
                         bool keeps_axes) {
  Shape pairs, kept;
  Axes seconds;
  for (int i = 0; i < x.rank(); ++i) {
    pairs.insert(pairs.end(),
                 {select(axes.contains(i), 1, x.shape()[i]), select(axes.contains(i), x.shape()[i], 1)});
    seconds.push_back(2 * i + 1);
  }
  pairs = ops::abbreviated(g, pairs);
  for (int second : seconds) kept.push_back(pairs[second - 1]);
  return ops::reshape(g, reducer(g, ops::reshape(g, x, pairs), seconds),
                      keeps_axes ? kept : axes.removed_from(g, x.shape()));
}

Converter reduction(Reducer reducer, int axes_are_input_from = 18) {
  return [reducer = std::move(reducer), axes_are_input_from](Builder& g, NodeReader& node) -> Values {
    Value x = node.input(0);
    AxisList listed = AxisList::read(g, node, 1, axes_are_input_from, x.rank(), 0);
    bool keeps_axes = node.flag("keepdims", true);
    bool empty_means_all = !node.flag("noop_with_empty_axes");
    std::optional<Axes> axes = listed.known();
    if (listed.size() == x.rank() || (listed.size() == 0 && empty_means_all))
      axes = ops::axis_range(0, x.rank());
    if (!axes)
      return {ops::cast(g, reduce_at_run_time(g, reducer, widened(g, x), listed, keeps_axes), x.dtype())};
    Value reduced = ops::cast(g, reducer(g, widened(g, x), *axes), x.dtype());
    return {keeps_axes ? reduced : ops::squeeze(g, reduced, *axes)};
  };
}

Converter running_total(bool multiplies) {
  return [multiplies](Builder& g, NodeReader& node) -> Values {
    Value x = node.input(0);
    ops::Cumulative how{multiplies, node.flag("exclusive"), node.flag("reverse")};
    return {along_axis(g, x, AxisList(g, {input_size(g, node, 1)}, x.rank())[0],
                       [&](const Value& rows, int axis) { return ops::accumulate(g, rows, axis, how); })};
  };
}

Converter position_of(Kind extreme) {
  return [extreme](Builder& g, NodeReader& node) -> Values {
    Value x = node.input(0);
    int axis = to_axis(node.integer("axis", 0), x.rank());
    Value position = ops::position_of_extreme(g, extreme, x, axis, node.flag("select_last_index"));
    return {node.flag("keepdims", true) ? position : ops::squeeze(g, position, {axis})};
  };
}

Axes softmax_axes(NodeReader& node) {
  int rank = node.input(0).rank();
  // Before opset 13 it ran over all the axes from `axis` on.
  bool flattens = node.opset() < 13;
  int axis = to_axis(node.integer("axis", flattens ? 1 : -1), rank);
  return ops::axis_range(axis, flattens ? rank : axis + 1);
}

Converter softmax(bool logarithmic) {
  return [logarithmic](Builder& g, NodeReader& node) -> Values {
    return {g.add(ops::Softmax{softmax_axes(node), logarithmic}, {node.input(0)})};
  };
}

Values mark_maxima(Builder& g, const Value& x, const Axes& axes) {
  int axis = axes[0];
  Expr length = expr::element_count(ops::pick(x.shape(), axes));
  Value rows = ops::reshape(
      g, x, ops::joined({ops::first_of(x.shape(), axis), {length}, ops::after(x.shape(), axes.back() + 1)}));
  Value best = ops::position_of_extreme(g, Kind::Max, rows, axis, /*last=*/false);
  Value marks =
      ops::tabulate(g, "hardmax", {best}, rows.type(), [=](ops::Buffers in, const ops::Indices& at) {
        return equal(in[0](ops::replaced(at, {axis}, 0)), cast(DType::Int64, at[axis]));
      });
  return {ops::reshape(g, marks, x.shape())};
}

Values hardmax(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Axes axes = softmax_axes(node);
  // An empty row has no maximum to find.
  return branch(
      g, equal(expr::element_count(x.shape()), 0), [&](Builder&) { return Values{x}; },
      [&](Builder& inside) { return mark_maxima(inside, x, axes); });
}

// The negative log-likelihood of the targets, given the logarithms of probabilities in [batch, classes, ...].
Value likelihood_loss(Builder& g, NodeReader& node, const Value& logs) {
  Value targets = node.input(1);
  Expr classes = logs.shape()[1];
  ops::expect_indices(targets, "the targets");
  ops::require_shape(g, targets, ops::joined({{logs.shape()[0]}, ops::after(logs.shape(), 2)}),
                     "the targets");
  Value class_weights = node.has_input(2) ? widened(g, node.input(2))
                                          : ops::expand(g, graph::scalar(logs.dtype(), 1), {classes});
  ops::require_shape(g, class_weights, {classes}, "the weights");
  TensorType type{ops::expect_same_dtype({logs, class_weights}, ops::Domain::Float), targets.shape()};

  std::optional<int64_t> ignored =
      node.has("ignore_index") ? std::optional(node.integer("ignore_index")) : std::nullopt;
  auto of_target = [&](const Value& table) {
    return ops::tabulate(
        g, "of_target", {targets, table}, type, [=](ops::Buffers in, const ops::Indices& at) {
          Expr target = cast(DType::Int64, in[0](at));
          Expr counts = ignored ? ~equal(target, *ignored) : expr::boolean(true);
          Expr index = ops::clamped_index(select(counts, target, 0));
          index = checked(ops::is_within(index, classes), index, "a target is not one of the classes");
          return select(
              counts,
              in[1](in[1].rank() == 1 ? Shape{index} : ops::joined({{at[0], index}, ops::after(at, 1)})), 0);
        });
  };
  Value weights = of_target(class_weights);
  Value loss = g.add(ops::kMul, {g.add(ops::kNeg, {of_target(logs)}), weights});
  auto total = [&](const Value& x) {
    return ops::reshape(g, ops::reduce(g, Kind::Sum, x, ops::axis_range(0, x.rank())), {});
  };
  std::string_view reduction = node.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return loss;
  return reduction == "sum" ? total(loss) : g.add(ops::kDiv, {total(loss), total(weights)});
}

Converter loss(bool takes_scores) {
  return [takes_scores](Builder& g, NodeReader& node) -> Values {
    Value x = node.input(0);
    ops::expect_least_rank(x, 2, "the input");
    Value logs =
        takes_scores ? g.add(ops::Softmax{{1}, /*logarithmic=*/true}, {widened(g, x)}) : widened(g, x);
    Values results{ops::cast(g, likelihood_loss(g, node, logs), x.dtype())};
    if (takes_scores) results.push_back(ops::cast(g, logs, x.dtype()));
    return results;
  };
}

}  // namespace

ConverterTable reduction_converters() {
  return {
      {"ArgMax", position_of(Kind::Max)},
      {"ArgMin", position_of(Kind::Min)},
      {"CumProd", running_total(/*multiplies=*/true)},
      {"CumSum", running_total(/*multiplies=*/false)},
      {"Hardmax", hardmax},
      {"LogSoftmax", softmax(/*logarithmic=*/true)},
      {"NegativeLogLikelihoodLoss", loss(/*takes_scores=*/false)},
      {"ReduceL1", reduction(sum_of_magnitudes)},
      {"ReduceL2", reduction(length)},
      {"ReduceLogSum", reduction(log_of_sum)},
      {"ReduceLogSumExp", reduction(log_sum_exp)},
      {"ReduceMax", reduction(plain(Kind::Max))},
      {"ReduceMean", reduction(plain(Kind::Mean))},
      {"ReduceMin", reduction(plain(Kind::Min))},
      {"ReduceProd", reduction(plain(Kind::Product))},
      {"ReduceSum", reduction(plain(Kind::Sum), 13)},
      {"ReduceSumSquare", reduction(sum_of_squares)},
      {"Softmax", softmax(/*logarithmic=*/false)},
      {"SoftmaxCrossEntropyLoss", loss(/*takes_scores=*/true)},
  };
}

}  // namespace tilery::onnx
