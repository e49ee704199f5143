#pragma once

#include "runtime/cuda/context.h"
#include "support/error.h"

namespace tilery::runtime::cuda {

struct Modules final : LoadedCode {
  Modules(const Context& context, const GpuCode& code, const GpuProperties& device);

  std::span<const Grid> grids;
  std::vector<Owned> modules;     // for each image
  std::vector<Handle> functions;  // for each grid
};

Error in_grid(const Error& error, const Grid& grid);

}  // namespace tilery::runtime::cuda
