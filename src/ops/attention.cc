#include "ops/attention.h"

#include <cmath>

#include "expr/printer.h"
#include "ops/elementwise.h"
#include "ops/extend.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

using graph::Builder;
using graph::scalar;

// A matrix product in which each head of `b` serves a run of heads of `a`, without being copied.
Value grouped_matmul(Builder& g, const Value& a, const Value& b) {
  const Shape& shape = a.shape();
  const Expr& groups = b.shape()[1];
  Expr members = floor_div(shape[1], maximum(groups, 1));
  g.require(equal(shape[0], b.shape()[0]), "the queries, keys and values differ in their batch size");
  g.require(equal(groups * members, shape[1]),
            fmt::format("{} heads of queries cannot share {} of keys and values", expr::to_string(shape[1]),
                        expr::to_string(groups)));
  Value right = reshape(g, b, {shape[0], groups, b.shape()[2], b.shape()[3]});
  if (groups == shape[1]) return g.add(MatMul{}, {a, right});
  Value left = reshape(g, a, {shape[0], groups, members, shape[2], shape[3]});
  return reshape(g, g.add(MatMul{}, {left, unsqueeze(g, right, {2})}),
                 {shape[0], shape[1], shape[2], b.shape()[3]});
}

Value in_working_type(Builder& g, const Value& x) { return cast(g, x, working_type(x.dtype())); }

}  // namespace

Value expect_broadcast(Builder& g, const Value& x, const Shape& shape, std::string_view name) {
  std::string mismatch = fmt::format("{}, of shape {}, must broadcast to {}", name,
                                     expr::to_string(x.shape()), expr::to_string(shape));
  if (x.shape().size() > shape.size()) throw invalid_model("{}", mismatch);
  for (size_t back = 1; back <= x.shape().size(); ++back) {
    const Expr& size = x.shape()[x.shape().size() - back];
    g.require(equal(size, shape[shape.size() - back]) | equal(size, 1), mismatch);
  }
  return reshape(g, expand(g, x, shape), shape);
}

Value part_of(Builder& g, const Value& x, int axis, const Expr& start, const Expr& size) {
  g.require(less_equal(0, start) & less_equal(0, size) & less_equal(start + size, x.shape()[axis]),
            fmt::format("axis {} of {} does not have {} elements from position {}", axis,
                        expr::to_string(x.shape()), expr::to_string(size), expr::to_string(start)));
  Slice part = Slice::whole(x.shape());
  part.runs[axis] = {start, size};
  return slice(g, x, part);
}

Value split_heads(Builder& g, const Value& x, int64_t heads) {
  Shape shape = expect_rank(x, 3, "a tensor with its heads side by side").shape();
  if (heads < 1 || heads > INT32_MAX) throw invalid_model("there cannot be {} heads", heads);
  g.require(equal(floor_mod(shape[2], heads), 0),
            fmt::format("cannot split {} into {} heads", expr::to_string(shape), heads));
  return transpose(g, reshape(g, x, {shape[0], shape[1], heads, floor_div(shape[2], heads)}), {0, 2, 1, 3});
}

Value merge_heads(Builder& g, const Value& x) {
  const Shape& shape = x.shape();
  return reshape(g, transpose(g, x, {0, 2, 1, 3}), {shape[0], shape[2], shape[1] * shape[3]});
}

Value attention_scores(Builder& g, const Value& queries, const Value& keys, std::optional<float> scale) {
  DType working = working_type(expect_same_dtype(graph::types_of({queries, keys}), Domain::Float));
  Value products =
      grouped_matmul(g, in_working_type(g, expect_rank(queries, 4, "the queries")),
                     transpose(g, in_working_type(g, expect_rank(keys, 4, "the keys")), {0, 1, 3, 2}));
  Value factor = scale
                     ? scalar(working, *scale)
                     : g.add(kReciprocal, {g.add(kSqrt, {g.elements({working, {}}, {queries.shape()[3]})})});
  return g.add(kMul, {products, factor});
}

Value soft_capped(Builder& g, const Value& scores, float cap) {
  if (!(cap >= 0)) throw invalid_model("the soft cap cannot be {}", cap);
  if (cap == 0) return scores;
  Value limit = scalar(scores.dtype(), cap);
  return g.add(kMul, {g.add(kTanh, {g.add(kDiv, {scores, limit})}), limit});
}

Value attend(Builder& g, const Value& weights, const Value& values) {
  expect_same_dtype(graph::types_of({values}), Domain::Float);
  Value wide = in_working_type(g, expect_rank(values, 4, "the values"));
  return cast(g, grouped_matmul(g, cast(g, weights, wide.dtype()), wide), values.dtype());
}

Value query_positions(Builder& g, const Value& scores, const Value& first) {
  return g.add(kAdd, {first, unsqueeze(g, g.add(Iota{DType::Int64, scores.shape()[2]}, {}), {1})});
}

Value key_positions(Builder& g, const Value& scores) {
  return g.add(Iota{DType::Int64, scores.shape()[3]}, {});
}

Value per_batch(Builder& g, const Value& vector, const Expr& batch) {
  expect_same_dtype(graph::types_of({vector}), Domain::Integer);
  return reshape(g, cast(g, vector, DType::Int64), {batch, 1, 1, 1});
}

Value masked(Builder& g, const Value& scores, const Value& visible) {
  return g.add(Where{}, {visible, scores, scalar(scores.dtype(), -INFINITY)});
}

Value rotate_pairs(Builder& g, const Value& x, const Value& cosines, const Value& sines, bool interleaved) {
  expect_same_dtype(graph::types_of({x, cosines, sines}), Domain::Float);
  Shape shape = expect_rank(x, 4, "the input").shape();
  Expr pairs = expect_rank(cosines, 3, "the cosines").shape()[2];
  auto for_each_head = [&](const Value& table) {
    return unsqueeze(
        g, in_working_type(g, expect_broadcast(g, table, {shape[0], shape[2], pairs}, "a table of angles")),
        {1, 4});
  };
  Value cosine = for_each_head(cosines);
  Value sine = for_each_head(sines);

  // The two members of a pair lie along a fifth axis.
  Value turning = in_working_type(g, part_of(g, x, 3, 0, pairs * 2));
  Axes order = interleaved ? Axes{0, 1, 2, 3, 4} : Axes{0, 1, 2, 4, 3};
  Value paired =
      transpose(g, reshape(g, turning, pick(Shape{shape[0], shape[1], shape[2], pairs, 2}, order)), order);
  Value first = part_of(g, paired, 4, 0, 1);
  Value second = part_of(g, paired, 4, 1, 1);
  auto times = [&](const Value& a, const Value& b) { return g.add(kMul, {a, b}); };
  Value turned = concat(g,
                        {transpose(g, g.add(kSub, {times(first, cosine), times(second, sine)}), order),
                         transpose(g, g.add(kAdd, {times(first, sine), times(second, cosine)}), order)},
                        order[4]);
  turned = cast(g, reshape(g, turned, turning.shape()), x.dtype());
  if (turned.shape() == shape) return turned;
  return reshape(g, concat(g, {turned, part_of(g, x, 3, pairs * 2, shape[3] - pairs * 2)}, 3), shape);
}

}  // namespace tilery::ops
