// The arithmetic of one element, shared by constant folding and the interpreter.
#pragma once

#include <cstddef>

#include "expr/expr.h"

namespace tilery::expr {

struct Scalar {
  DType dtype;
  int64_t integer = 0;  // for bool and integers: wrapped to the type, a uint64 as its bits
  double real = 0;      // for floats: exactly representable in the type
};

Scalar make_integer(DType type, int64_t value);
Scalar make_real(DType type, double value);
Scalar convert(DType type, const Scalar& value);

// The address needs no alignment.
Scalar read_scalar(DType type, const std::byte* address);
void write_scalar(const Scalar& value, std::byte* address);

// Any scalar operation but Load and Checked. `result` is the type that the operation gives.
Scalar evaluate(Op op, DType result, std::span<const Scalar> operands);

Expr constant(const Scalar& value);
std::optional<Scalar> as_scalar(const Expr& e);

}  // namespace tilery::expr
