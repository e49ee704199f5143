// Only src/llvm includes this.
#pragma once

#include "llvm/compile.h"

namespace tilery::native {

// An object file in which each name is an empty function.
Binary compile_stubs(std::span<const std::string> names, const Cpu& cpu);

}  // namespace tilery::native
