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

struct Constant {
  std::string_view symbol;  // empty for one that is found by its section
  std::string_view contents;
  std::string_view section;  // empty for the usual one
};
// An object file of constants. When the program starts, it gives the functions in `registered` to the
// runtime.
Binary compile_data(std::span<const Constant> constants, std::span<const std::string> registered,
                    const Cpu& cpu);

}  // namespace tilery::native
