// Compares the tensors of two runs of one model.
#pragma once

#include <optional>

#include "runtime/runnable.h"

namespace tilery::driver {

std::vector<double> numbers_of(DType dtype, Bytes elements);

// In the L2 norm. Infinite unless NaN and infinity are in the same places.
double relative_error(std::span<const double> actual, std::span<const double> expected);

// The largest relative error that reordering sums explains, unless one is `chosen`. It is 0 but for floats.
double tolerance_for(DType dtype, std::optional<double> chosen);

// Watches both runs, and returns the nodes of the first kernel of `artifact` whose result `reference` never
// computes, although it computes one of that size for one of those nodes. Empty if there is none.
std::vector<std::string> first_divergence(const runtime::Runnable& artifact,
                                          const runtime::Runnable& reference,
                                          std::span<const runtime::TensorView> inputs,
                                          std::optional<double> tolerance);

}  // namespace tilery::driver
