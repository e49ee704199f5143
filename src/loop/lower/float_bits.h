// Shorthand for the passes that take a float32 apart.
#pragma once

#include "expr/expr.h"

namespace tilery::loop {

inline expr::Expr f32(double value) { return expr::real(DType::Float32, value); }
inline expr::Expr signed_bits(const expr::Expr& x) { return bitcast(DType::Int32, x); }
inline expr::Expr unsigned_bits(const expr::Expr& x) { return bitcast(DType::UInt32, x); }
inline expr::Expr from_bits(const expr::Expr& bits) { return bitcast(DType::Float32, bits); }

}  // namespace tilery::loop
