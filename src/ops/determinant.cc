#include "ops/determinant.h"

#include "ops/computation.h"
#include "ops/formula.h"

namespace tilery::ops {
namespace {

// Gaussian elimination with partial pivoting, in place. Returns the product of the pivots.
Expr eliminate(loop::Builder& b, const Buffer& matrix) {
  const Expr& n = matrix.shape()[0];
  Variable product(b, "product", expr::real(matrix.dtype(), 1));
  b.for_each({n}, [&](const Indices& diagonal) {
    const Expr& k = diagonal[0];
    Variable best(b, "best", k);
    b.for_each({n - k}, [&](const Indices& i) {
      b.when(~less_equal(abs(matrix({k + i[0], k})), abs(matrix({*best, k}))), [&] { best.set(k + i[0]); });
    });
    b.for_each({n}, [&](const Indices& j) {
      Expr displaced = b.let("displaced", matrix({k, j[0]}));
      b.store(matrix, {k, j[0]}, matrix({*best, j[0]}));
      b.store(matrix, {*best, j[0]}, displaced);
    });
    Expr pivot = b.let("pivot", matrix({k, k}));
    product.set(*product * select(equal(*best, k), pivot, -pivot));
    b.when(~equal(pivot, 0), [&] {
      b.for_each({n - k - 1}, [&](const Indices& i) {
        Expr row = k + 1 + i[0];
        Expr factor = b.let("factor", matrix({row, k}) / pivot);
        b.for_each({n - k}, [&](const Indices& j) {
          b.store(matrix, {row, k + j[0]}, matrix({row, k + j[0]}) - factor * matrix({k, k + j[0]}));
        });
      });
    });
  });
  return *product;
}

}  // namespace

Value determinant(graph::Builder& g, const Value& x) {
  expect_least_rank(x, 2, "the input");
  Shape batch = first_of(x.shape(), x.rank() - 2);
  Expr n = x.shape().back();
  require_shape(g, x, joined({batch, {n, n}}), "the input");
  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    return std::vector{mutable_array(b, "determinant", results[0], [&](const Indices& which) {
      return eliminate(b, mutable_array(b, "matrix", {DType::Float64, {n, n}},
                                        [&](const Indices& at) { return in[0](joined({which, at})); }));
    })};
  };
  return compute(g, "determinant", {x}, {{expect_same_dtype({x}, Domain::Float), batch}}, stages)[0];
}

}  // namespace tilery::ops
