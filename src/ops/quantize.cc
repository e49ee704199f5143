#include "ops/quantize.h"

#include <algorithm>

#include "expr/printer.h"
#include "ops/computation.h"
#include "ops/elementwise.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

void expect_zero_point(const Value& zero_point, DType type) {
  if (zero_point.defined() && zero_point.dtype() != type)
    throw invalid_model("the zero point must be {}, not {}", name_of(type), name_of(zero_point.dtype()));
}

graph::Values operands_of(const Value& x, const Value& scale, const Value& zero_point) {
  return zero_point.defined() ? graph::Values{x, scale, zero_point} : graph::Values{x, scale};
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

TensorType Dequantize::infer(Types inputs, Assertions&) const {
  expect_count(inputs, 2, 3);
  if (!is_float(to)) throw invalid_model("cannot dequantize to {}", name_of(to));
  return {to, inputs[0].shape};
}

Buffer Dequantize::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const DType working = working_type(to);
  // A float32 holds the difference of any narrower integers exactly.
  const DType exact = inputs[0].dtype() == DType::Int32 && inputs.size() == 3 ? DType::Int64 : working;
  return b.compute(name, result.shape, [&](const Indices& at) {
    const std::vector<Expr> x = broadcast_elements(inputs, at, result.shape);
    Expr steps = convert_element(exact, x[0]);
    if (x.size() == 3) steps = steps - convert_element(exact, x[2]);
    return cast(to, cast(working, steps) * convert_element(working, x[1]));
  });
}

Value dequantize(graph::Builder& g, const Value& x, const Value& scale, const Value& zero_point, DType to) {
  expect_zero_point(zero_point, x.dtype());
  return g.add(Dequantize{to}, operands_of(x, scale, zero_point));
}

TensorType Quantize::infer(Types inputs, Assertions&) const {
  expect_count(inputs, 2, 3);
  expect_same_dtype(inputs.first(2), Domain::Float);
  if (is_integer(arithmetic_type(to)) ? bits_in(to) > 16 : !is_storage_only(to))
    throw invalid_model("cannot quantize to {}", name_of(to));
  return {to, inputs[0].shape};
}

Buffer Quantize::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const bool is_whole = is_integer(arithmetic_type(to));
  return b.compute(name, result.shape, [&](const Indices& at) {
    const std::vector<Expr> x = broadcast_elements(inputs, at, result.shape);
    Expr y = widened(cast(x[0].dtype(), widened(x[0]) / widened(x[1])));
    if (is_whole) y = expr::apply(expr::Op::Round, {y});
    if (x.size() == 3) y = y + convert_element(y.dtype(), x[2]);
    if (is_whole && is_storage_only(to)) {
      // Only a cast to these wraps.
      const int64_t count = int64_t{1} << bits_in(to);
      const int64_t least = is_signed_integer(arithmetic_type(to)) ? -count / 2 : 0;
      y = clamp(y, least, least + count - 1);
    }
    return convert_element(to, y, narrowing);
  });
}

Value quantize(graph::Builder& g, const Value& x, const Value& scale, const Value& zero_point, DType to,
               Narrowing narrowing) {
  expect_zero_point(zero_point, to);
  return g.add(Quantize{to, narrowing}, operands_of(x, scale, zero_point));
}

}  // namespace tilery::ops
