// Random numbers from a counter: each is a hash of the seed and of its position in the tensor. So there is no
// state, and every run gives the same numbers on any number of threads.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

// In [0, 1), as float32 or float64.
Value random_uniform(graph::Builder& g, const TensorType& type, uint64_t seed);
// With mean 0 and variance 1, as float32 or float64.
Value random_normal(graph::Builder& g, const TensorType& type, uint64_t seed);

}  // namespace tilery::ops
