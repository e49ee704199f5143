#include "ops/normalization.h"

#include <fmt/core.h>

#include "ops/formula.h"
#include "ops/stages.h"

namespace tilery::ops {
namespace {

using loop::Combiner;

TensorType normalized_type(Types inputs, const Axes& axes) {
  expect_axes(axes, expect_one(inputs).rank());
  expect_same_dtype(inputs, Domain::Float);
  return inputs[0];
}

}  // namespace

TensorType Softmax::infer(Types inputs, Assertions&) const { return normalized_type(inputs, axes); }

Buffer Softmax::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const Shape& shape = result.shape;
  auto row = [&](const Indices& at) { return replaced(at, axes, 0); };
  Buffer x = widened(b, inputs[0]);

  Buffer largest = reduce_along(b, "max", shape, axes, Combiner::Max, x);
  auto shifted = [&](const Indices& at) { return x(at) - largest(row(at)); };
  Buffer powers = b.compute("exp", shape, [&](const Indices& at) { return exp(shifted(at)); });
  Buffer sum = reduce_along(b, "sum", shape, axes, Combiner::Sum, powers);
  Buffer scale = b.compute("scale", sum.shape(),
                           [&](const Indices& at) { return logarithmic ? log(sum(at)) : 1 / sum(at); });
  return b.compute(name, shape, [&](const Indices& at) {
    return cast(result.dtype, logarithmic ? shifted(at) - scale(row(at)) : powers(at) * scale(row(at)));
  });
}

std::string Standardize::attributes() const {
  return fmt::format("axes={}, epsilon={}", graph::to_string(axes), epsilon);
}

TensorType Standardize::infer(Types inputs, Assertions&) const { return normalized_type(inputs, axes); }

Buffer Standardize::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  const Shape& shape = result.shape;
  auto row = [&](const Indices& at) { return replaced(at, axes, 0); };
  Buffer x = widened(b, inputs[0]);
  Expr count = cast(x.dtype(), expr::element_count(pick(shape, axes)));

  Buffer sum = reduce_along(b, "sum", shape, axes, Combiner::Sum, x);
  Buffer mean = b.compute("mean", sum.shape(), [&](const Indices& at) { return sum(at) / count; });
  // A second pass, because mean(x²) - mean(x)² cancels when the mean is large.
  auto centered = [&](const Indices& at) { return x(at) - mean(row(at)); };
  Buffer squares = reduce_along(b, "squares", shape, axes, Combiner::Sum,
                                [&](const Indices& at) { return centered(at) * centered(at); });
  Buffer scale = b.compute("scale", sum.shape(), [&](const Indices& at) {
    return 1 / sqrt(squares(at) / count + like(count, epsilon));
  });
  return b.compute(name, shape,
                   [&](const Indices& at) { return cast(result.dtype, centered(at) * scale(row(at))); });
}

}  // namespace tilery::ops
