#include "ops/reduce.h"

#include <algorithm>
#include <cmath>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/stages.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

struct Traits {
  std::string_view name;
  loop::Combiner combiner;
  Domain domain;
};

Traits traits_of(Reduce::Kind kind) {
  switch (kind) {
    case Reduce::Kind::Sum: return {"sum", loop::Combiner::Sum, Domain::Number};
    case Reduce::Kind::Mean: return {"mean", loop::Combiner::Sum, Domain::Number};
    case Reduce::Kind::Product: return {"product", loop::Combiner::Product, Domain::Number};
    case Reduce::Kind::Min: return {"reduce_min", loop::Combiner::Min, Domain::Comparable};
    case Reduce::Kind::Max: return {"reduce_max", loop::Combiner::Max, Domain::Comparable};
  }
  throw internal_error("unknown kind of reduction");
}

}  // namespace

Reduce::Reduce(Kind kind, Axes axes) : name(traits_of(kind).name), kind(kind), axes(std::move(axes)) {
  std::ranges::sort(this->axes);
}

TensorType Reduce::infer(Types inputs, Assertions&) const {
  const TensorType& x = expect_one(inputs);
  expect_axes(axes, x.rank());
  return {expect_same_dtype(inputs, traits_of(kind).domain), replaced(x.shape, axes, 1)};
}

Buffer Reduce::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const Buffer& x = inputs[0];
  DType working = working_type(result.dtype);
  // The mean of integers fits their type even where their sum does not.
  if (kind == Kind::Mean && is_integer(working) && working != DType::UInt64) working = DType::Int64;

  Buffer total = reduce_along(b, kind == Kind::Mean ? "sum" : name, x.shape(), axes, traits_of(kind).combiner,
                              [&](const Indices& at) { return cast(working, x(at)); });
  if (kind != Kind::Mean) return converted(b, total, result.dtype);
  Expr count = cast(working, expr::element_count(pick(x.shape(), axes)));
  return b.compute(name, result.shape,
                   [&](const Indices& at) { return cast(result.dtype, total(at) / count); });
}

Value reduce(graph::Builder& g, Reduce::Kind kind, const Value& x, const Axes& axes) {
  return axes.empty() ? x : g.add(Reduce(kind, axes), {x});
}

Value log_sum_exp(graph::Builder& g, const Value& x, const Axes& axes) {
  // Subtracting an infinite maximum would give NaN.
  Value largest = reduce(g, Reduce::Kind::Max, x, axes);
  Value is_finite = g.add(kLess, {g.add(kAbs, {largest}), graph::scalar(x.dtype(), INFINITY)});
  Value shift = g.add(Where{}, {is_finite, largest, graph::scalar(x.dtype(), 0)});
  Value sum = reduce(g, Reduce::Kind::Sum, g.add(kExp, {g.add(kSub, {x, shift})}), axes);
  return g.add(kAdd, {g.add(kLog, {sum}), shift});
}

Value position_of_extreme(graph::Builder& g, Reduce::Kind extreme, const Value& x, int axis, bool last) {
  const Expr& extent = x.shape()[axis];
  Shape others = x.shape();
  others[axis] = 1;
  g.require(less(0, extent) | equal(element_count(others), 0),
            "an empty axis has no smallest or largest element");
  Value is_extreme = g.add(kEqual, {x, reduce(g, extreme, x, {axis})});
  if (is_float(x.dtype())) is_extreme = g.add(kOr, {is_extreme, g.add(kIsNan, {x})});

  Value positions =
      reshape(g, g.add(Iota{DType::Int64, extent}, {}), replaced(Shape(x.rank(), 1), {axis}, extent));
  Value never = graph::scalar(DType::Int64, last ? -1 : graph::kMaxElements);
  return reduce(g, last ? Reduce::Kind::Max : Reduce::Kind::Min,
                g.add(Where{}, {is_extreme, positions, never}), {axis});
}

}  // namespace tilery::ops
