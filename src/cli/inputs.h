// Inputs for a model, in its order.
#pragma once

#include <string>
#include <vector>

#include "runtime/runnable.h"
#include "runtime/seeded_inputs.h"

namespace tilery::cli {

// From an .npz file. An empty path gives no arrays.
std::vector<runtime::Tensor> read_inputs(const runtime::Runnable& model, const std::string& path);

}  // namespace tilery::cli
