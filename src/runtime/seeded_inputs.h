// Inputs for a model that was given none.
#pragma once

#include <functional>
#include <map>

#include "runtime/manifest.h"
#include "runtime/tensor.h"

namespace tilery::runtime {

// The same on every machine. Floats lie in [0.5, 1). A dimension that `dims` lacks is 1, or its least value.
// Choices of integers are given to `run` until it does not refuse one.
std::vector<Tensor> accepted_seeded_inputs(const Signature& signature,
                                           const std::map<std::string, int64_t>& dims,
                                           const std::function<void(std::span<const TensorView>)>& run);

std::vector<TensorView> views_of(const std::vector<Tensor>& tensors);

}  // namespace tilery::runtime
