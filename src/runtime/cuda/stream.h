#pragma once

#include "runtime/cuda/context.h"

namespace tilery::runtime::cuda {

// It launches the grids of Modules, and records them as graphs.
std::unique_ptr<Stream> create_stream(const Context& context);

}  // namespace tilery::runtime::cuda
