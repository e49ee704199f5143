// Inputs for a model, in its order.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/model.h"

namespace tilery::cli {

// From an .npz file. An empty path gives no arrays.
std::vector<runtime::Tensor> read_inputs(const runtime::Model& model, const std::string& path);

// No one choice is valid for every model: an index may have to be 0, and a divisor may not be.
enum class Integers { ZeroOrOne, Zero, One };

// The same on every machine. Floats lie in [0.5, 1). A dimension that `dims` lacks is 1, or its least value.
std::vector<runtime::Tensor> seeded_inputs(const runtime::Signature& signature,
                                           const std::map<std::string, int64_t>& dims, Integers integers);

std::vector<runtime::TensorView> views_of(const std::vector<runtime::Tensor>& tensors);

}  // namespace tilery::cli
