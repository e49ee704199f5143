// LLVM's objects for a CPU. Only src/llvm includes this.
#pragma once

#include <memory>

#include "llvm/cpu.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace tilery::native {

std::unique_ptr<llvm::TargetMachine> make_machine(const Cpu& cpu);
void adopt_layout(llvm::Module& module, const llvm::TargetMachine& machine);

}  // namespace tilery::native
