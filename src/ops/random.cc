#include "ops/random.h"

#include <cmath>
#include <numbers>

#include "ops/computation.h"
#include "ops/formula.h"

namespace tilery::ops {
namespace {

Expr word(uint64_t bits) { return expr::integer(DType::UInt64, static_cast<int64_t>(bits)); }

// The output function of SplitMix64.
Expr mixed(Expr z) {
  z = (z ^ (z >> 30)) * word(0xBF58476D1CE4E5B9);
  z = (z ^ (z >> 27)) * word(0x94D049BB133111EB);
  return z ^ (z >> 31);
}

Expr uniform(DType dtype, uint64_t seed, const Expr& counter) {
  Expr bits = mixed(mixed(word(seed)) + cast(DType::UInt64, counter + 1) * word(0x9E3779B97F4A7C15));
  int digits = dtype == DType::Float64 ? 53 : 24;
  return cast(dtype, bits >> (64 - digits)) * expr::real(dtype, std::ldexp(1.0, -digits));
}

}  // namespace

Value random_uniform(graph::Builder& g, const TensorType& type, uint64_t seed) {
  return tabulate(g, "random_uniform", {}, type, [=](Buffers, const Indices& at) {
    return uniform(type.dtype, seed, expr::flatten_index(at, type.shape));
  });
}

// The Box-Muller transform.
Value random_normal(graph::Builder& g, const TensorType& type, uint64_t seed) {
  return tabulate(g, "random_normal", {}, type, [=](Buffers, const Indices& at) {
    Expr counter = 2 * expr::flatten_index(at, type.shape);
    Expr radius = sqrt(-2 * log(1 - uniform(type.dtype, seed, counter)));
    return radius * cos(like(radius, 2 * std::numbers::pi) * uniform(type.dtype, seed, counter + 1));
  });
}

}  // namespace tilery::ops
