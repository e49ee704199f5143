// Inputs for a model, in its order.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "runtime/runnable.h"

namespace tilery::cli {

// From an .npz file. An empty path gives no arrays.
std::vector<runtime::Tensor> read_inputs(const runtime::Runnable& model, const std::string& path);

// The same on every machine. Floats lie in [0.5, 1). A dimension that `dims` lacks is 1, or its least value.
// Choices of integers are given to `run` until it does not refuse one.
std::vector<runtime::Tensor> accepted_seeded_inputs(
    const runtime::Signature& signature, const std::map<std::string, int64_t>& dims,
    const std::function<void(std::span<const runtime::TensorView>)>& run);

std::vector<runtime::TensorView> views_of(const std::vector<runtime::Tensor>& tensors);

}  // namespace tilery::cli
