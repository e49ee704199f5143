#include "ops/elementwise.h"

#include "ops/stages.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

Shape broadcast_all(Types inputs, Assertions& assertions) {
  Shape shape;
  for (const TensorType& input : inputs) shape = broadcast_shapes(shape, input.shape, assertions);
  return shape;
}

Expr checked_divisor(const Expr& divisor) {
  if (is_float(divisor.dtype())) return divisor;
  return checked(~equal(divisor, 0), divisor, "integer division by zero");
}

// By squaring, which is exact where a float would round.
Expr integer_power(const Expr& base, const Expr& exponent) {
  Expr zero = like(base, 0);
  Expr one = like(base, 1);
  Expr result = one;
  Expr square = base;
  for (int bit = 0; bit < 8 * size_in_bytes(base.dtype()); ++bit) {
    result = select(equal((exponent >> bit) & one, zero), result, result * square);
    square = square * square;
  }
  // A negative power is a fraction, and so truncates to 0, unless the base is 1 or -1.
  return select(less(exponent, zero) & ~equal(abs(base), one), zero, result);
}

}  // namespace

TensorType Elementwise::infer(Types inputs, Assertions& assertions) const {
  expect_count(inputs, arity, arity);
  DType dtype = expect_same_dtype(inputs, domain);
  std::vector<Expr> samples(arity, expr::variable("x", {working_type(dtype)}));
  return {element(samples).dtype() == DType::Bool ? DType::Bool : dtype, broadcast_all(inputs, assertions)};
}

Buffer Elementwise::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  return b.compute(name, result.shape, [&](const Indices& at) {
    std::vector<Expr> operands = broadcast_elements(inputs, at, result.shape);
    for (Expr& operand : operands) operand = cast(working_type(operand.dtype()), operand);
    return cast(result.dtype, element(operands));
  });
}

TensorType Where::infer(Types inputs, Assertions& assertions) const {
  expect_count(inputs, 3, 3);
  if (inputs[0].dtype != DType::Bool)
    throw invalid_model("the condition must be bool, not {}", name_of(inputs[0].dtype));
  return {expect_same_dtype(inputs.subspan(1), Domain::Any), broadcast_all(inputs, assertions)};
}

Buffer Where::compute(loop::Builder& b, Buffers inputs, const TensorType& result) const {
  return b.compute(name, result.shape, [&](const Indices& at) {
    return expr::apply(expr::Op::Select, broadcast_elements(inputs, at, result.shape));
  });
}

TensorType Cast::infer(Types inputs, Assertions&) const { return {to, expect_one(inputs).shape}; }

Buffer Cast::compute(loop::Builder& b, Buffers inputs, const TensorType&) const {
  return converted(b, inputs[0], to);
}

Value cast(graph::Builder& g, const Value& x, DType to) { return x.dtype() == to ? x : g.add(Cast{to}, {x}); }

Expr divide(Operands x) { return x[0] / checked_divisor(x[1]); }

Expr truncated_remainder(Operands x) { return expr::apply(expr::Op::Rem, {x[0], checked_divisor(x[1])}); }

Expr floored_remainder(Operands x) { return floor_mod(x[0], checked_divisor(x[1])); }

Expr power(Operands x) {
  return is_float(x[0].dtype()) ? primitive<expr::Op::Pow>(x) : integer_power(x[0], x[1]);
}

Expr sign(Operands x) {
  // Zero and NaN are their own signs.
  return select(less(0, x[0]), like(x[0], 1), select(less(x[0], 0), like(x[0], -1), x[0]));
}

}  // namespace tilery::ops
