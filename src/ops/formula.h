// Shorthand that lets an operator's formula read like mathematics.
#pragma once

#include "expr/expr.h"

namespace tilery::ops {

// A number of the same type as `x`.
inline expr::Expr like(const expr::Expr& x, double value) {
  return cast(x.dtype(), expr::real(DType::Float64, value));
}

inline expr::Expr in_float64(const expr::Expr& x) { return cast(DType::Float64, x); }
inline expr::Expr abs(const expr::Expr& x) { return expr::apply(expr::Op::Abs, {x}); }
inline expr::Expr sqrt(const expr::Expr& x) { return expr::apply(expr::Op::Sqrt, {x}); }
inline expr::Expr exp(const expr::Expr& x) { return expr::apply(expr::Op::Exp, {x}); }
inline expr::Expr log(const expr::Expr& x) { return expr::apply(expr::Op::Log, {x}); }
inline expr::Expr tanh(const expr::Expr& x) { return expr::apply(expr::Op::Tanh, {x}); }
inline expr::Expr erf(const expr::Expr& x) { return expr::apply(expr::Op::Erf, {x}); }
inline expr::Expr sin(const expr::Expr& x) { return expr::apply(expr::Op::Sin, {x}); }
inline expr::Expr cos(const expr::Expr& x) { return expr::apply(expr::Op::Cos, {x}); }
inline expr::Expr floor(const expr::Expr& x) { return expr::apply(expr::Op::Floor, {x}); }
inline expr::Expr ceil(const expr::Expr& x) { return expr::apply(expr::Op::Ceil, {x}); }
inline expr::Expr pow(const expr::Expr& x, const expr::Expr& y) { return expr::apply(expr::Op::Pow, {x, y}); }

}  // namespace tilery::ops
