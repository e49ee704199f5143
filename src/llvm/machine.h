// LLVM's objects for a CPU. Only src/llvm includes this.
#pragma once

#include <memory>

#include "llvm/cpu.h"

namespace llvm {
class Module;
class Target;
class TargetMachine;
}  // namespace llvm

namespace tilery::native {

// Null if this LLVM has none.
const llvm::Target* find_back_end(const std::string& triple);
const llvm::Target& back_end_for(const std::string& triple);

std::unique_ptr<llvm::TargetMachine> make_machine(const Cpu& cpu);
void adopt_layout(llvm::Module& module, const llvm::TargetMachine& machine);

}  // namespace tilery::native
