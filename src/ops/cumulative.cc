#include "ops/cumulative.h"

#include "ops/computation.h"
#include "ops/stages.h"

namespace tilery::ops {

Value accumulate(graph::Builder& g, const Value& x, int axis, Cumulative how) {
  DType dtype = expect_same_dtype({x}, Domain::Number);
  auto stages = [=](loop::Builder& b, Buffers in, Types) {
    const Shape& shape = in[0].shape();
    Buffer result = b.temporary("running", dtype, shape);
    b.for_each(replaced(shape, {axis}, 1), [&](const Indices& row) {
      Variable total(b, "total", expr::integer(working_type(dtype), how.multiplies ? 1 : 0));
      b.for_each({shape[axis]}, [&](const Indices& step) {
        Indices at = replaced(row, {axis}, how.reverse ? shape[axis] - 1 - step[0] : step[0]);
        if (how.exclusive) b.store(result, at, cast(dtype, *total));
        total.set(how.multiplies ? *total * widened(in[0](at)) : *total + widened(in[0](at)));
        if (!how.exclusive) b.store(result, at, cast(dtype, *total));
      });
    });
    return std::vector{result};
  };
  return compute(g, how.multiplies ? "running_product" : "running_sum", {x}, {x.type()}, stages)[0];
}

}  // namespace tilery::ops
