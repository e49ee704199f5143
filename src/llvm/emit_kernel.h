// Only src/llvm includes this.
#pragma once

#include "loop/ir.h"

namespace llvm {
class Module;
}

namespace tilery::native {

// Adds a lowered function to the module, under its own name and with the convention of support/kernel_abi.h.
void emit_kernel(llvm::Module& module, const loop::Function& function);

}  // namespace tilery::native
