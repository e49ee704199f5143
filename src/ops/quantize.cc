#include "ops/quantize.h"

#include <algorithm>
#include <cmath>

#include "expr/printer.h"
#include "ops/elementwise.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

void expect_zero_point(const Value& zero_point, DType type) {
  if (zero_point.defined() && zero_point.dtype() != type)
    throw invalid_model("the zero point must be {}, not {}", name_of(type), name_of(zero_point.dtype()));
}

}  // namespace

Value repeat_blocks(graph::Builder& g, const Value& x, int axis, int64_t block, const Expr& extent) {
  if (block < 1) throw invalid_model("a block cannot have {} elements", block);
  block = std::min(block, std::max<int64_t>(extent.as_integer().value_or(INT32_MAX), 1));
  g.require(equal(x.shape()[axis], ceil_div(extent, block)),
            fmt::format("the shape {} does not have one element for each block of {} out of {} along axis {}",
                        expr::to_string(x.shape()), block, expr::to_string(extent), axis));

  Shape shape = x.shape();
  shape.insert(shape.begin() + axis + 1, block);
  Value repeated = expand(g, unsqueeze(g, x, {axis + 1}), shape);
  shape = x.shape();
  shape[axis] = shape[axis] * block;
  repeated = reshape(g, repeated, shape);
  shape[axis] = extent;
  return slice(g, repeated, Slice::whole(shape));
}

Value centered(graph::Builder& g, const Value& x, const Value& zero_point, DType type) {
  expect_zero_point(zero_point, x.dtype());
  Value wide = cast(g, x, type);
  if (!zero_point.defined()) return wide;
  return reshape(g, g.add(kSub, {wide, cast(g, zero_point, type)}), x.shape());
}

Value dequantize(graph::Builder& g, const Value& x, const Value& scale, const Value& zero_point, DType to) {
  if (!is_float(to)) throw invalid_model("cannot dequantize to {}", name_of(to));
  DType working = working_type(to);
  // A float32 holds the difference of any narrower integers exactly.
  Value steps =
      centered(g, x, zero_point, x.dtype() == DType::Int32 && zero_point.defined() ? DType::Int64 : working);
  return cast(g, g.add(kMul, {cast(g, steps, working), cast(g, scale, working)}), to);
}

Value quantize(graph::Builder& g, const Value& steps, const Value& zero_point, DType to,
               Narrowing narrowing) {
  expect_zero_point(zero_point, to);
  bool is_whole = is_integer(arithmetic_type(to));
  if (is_whole ? bits_in(to) > 16 : !is_storage_only(to))
    throw invalid_model("cannot quantize to {}", name_of(to));

  Value y = cast(g, steps, working_type(steps.dtype()));
  if (is_whole) y = g.add(kRound, {y});
  if (zero_point.defined()) y = g.add(kAdd, {y, cast(g, zero_point, y.dtype())});
  if (is_whole && is_storage_only(to)) {
    // Only a cast to these wraps.
    double count = std::ldexp(1.0, bits_in(to));
    double least = is_signed_integer(arithmetic_type(to)) ? -count / 2 : 0;
    y = g.add(kMax, {y, graph::scalar(y.dtype(), least)});
    y = g.add(kMin, {y, graph::scalar(y.dtype(), least + count - 1)});
  }
  return narrow(g, y, to, narrowing);
}

}  // namespace tilery::ops
