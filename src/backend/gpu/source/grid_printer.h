#pragma once

#include <set>
#include <string>
#include <vector>

#include "backend/gpu/source/dialect.h"
#include "loop/ir.h"
#include "runtime/gpu/code.h"

namespace tilery::gpu {

struct GridSource {
  runtime::Grid grid;            // its image is still to be chosen
  std::string function;          // without the prelude
  expr::Expr blocks;             // in terms of the kernel's dims
  std::vector<int64_t> buffers;  // positions among the kernel's
  bool has_checks = false;
  bool uses_tensor_cores = false;
  std::set<std::string> types;  // as in GpuCode
};

std::string grid_name(std::string_view function, size_t statement);

// One for each statement of a function that was lowered to grids.
std::vector<GridSource> print_grids(const loop::Function& lowered, const Dialect& dialect);

}  // namespace tilery::gpu
