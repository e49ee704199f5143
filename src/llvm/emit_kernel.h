// Only src/llvm includes this.
#pragma once

#include "loop/ir.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace tilery::native {

// Adds a lowered function to the module, under its own name and with the convention of support/kernel_abi.h.
// Its constants that are no inputs are the symbols of their names.
void emit_kernel(llvm::Module& module, const loop::Function& function);

llvm::Function* declare_kernel(llvm::Module& module, const std::string& name);

}  // namespace tilery::native
