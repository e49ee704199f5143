#include "ops/matmul.h"

#include "expr/printer.h"
#include "ops/stages.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

Shape batch_of(const Shape& shape) { return {shape.begin(), shape.end() - 2}; }

}  // namespace

TensorType MatMul::infer(Types inputs, Assertions& assertions) const {
  expect_count(inputs, 2, 2);
  const Shape& a = inputs[0].shape;
  const Shape& b = inputs[1].shape;
  std::string mismatch =
      fmt::format("cannot multiply the shapes {} and {}", expr::to_string(a), expr::to_string(b));
  if (a.size() < 2 || b.size() < 2) throw invalid_model("{}", mismatch);
  assertions.require(equal(a.back(), b[b.size() - 2]), mismatch);

  Shape shape = broadcast_shapes(batch_of(a), batch_of(b), assertions);
  shape.insert(shape.end(), {a[a.size() - 2], b.back()});
  return {widens ? DType::Int32 : expect_same_dtype(inputs, Domain::Number), shape};
}

Buffer MatMul::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  Buffer left = widened(b, inputs[0]);
  Buffer right = widened(b, inputs[1]);
  // The two depths are equal, and a constant one makes the better loop.
  Expr depth = left.shape().back().as_integer() ? left.shape().back() : right.shape()[right.rank() - 2];

  Buffer product =
      b.reduce(name, result.shape, loop::Combiner::Sum, {depth}, [&](const Indices& at, const Indices& k) {
        auto element = [&](const Buffer& matrix, const Expr& row, const Expr& column) {
          Indices indices = broadcast_indices(batch_of(at), batch_of(result.shape), batch_of(matrix.shape()));
          indices.insert(indices.end(), {row, column});
          return cast(working_type(result.dtype), matrix(indices));
        };
        return element(left, at[at.size() - 2], k[0]) * element(right, k[0], at.back());
      });
  return converted(b, product, result.dtype);
}

Value matmul(graph::Builder& g, const Value& a, const Value& b) {
  Value product =
      g.add(MatMul{}, {a.rank() == 1 ? unsqueeze(g, a, {0}) : a, b.rank() == 1 ? unsqueeze(g, b, {1}) : b});
  Axes added;
  if (a.rank() == 1) added.push_back(product.rank() - 2);
  if (b.rank() == 1) added.push_back(product.rank() - 1);
  return squeeze(g, product, added);
}

}  // namespace tilery::ops
