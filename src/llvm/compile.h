#pragma once

#include <cstddef>
#include <span>

#include "llvm/cpu.h"
#include "loop/ir.h"

namespace tilery::native {

using Binary = std::vector<std::byte>;

// All of these may run on several threads at once.

// An object file that exports a lowered function under its name.
Binary compile(const loop::Function& lowered, const Cpu& cpu);
// The same code as text.
std::string compile_to_assembly(const loop::Function& lowered, const Cpu& cpu);

// A shared library. It needs no toolchain or system files, and imports only what llvm/math_library.h lists.
Binary link_shared_library(std::span<const Binary> objects, const Cpu& cpu);

}  // namespace tilery::native
