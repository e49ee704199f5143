#include "llvm/machine.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <mutex>

#include "support/error.h"
#include "support/lists.h"

namespace tilery::native {
namespace {

// LLVM 21 changed its interfaces from strings to parsed triples.
auto triple_argument(const std::string& triple) {
#if LLVM_VERSION_MAJOR >= 21
  return llvm::Triple(triple);
#else
  return triple;
#endif
}

std::string feature_string(const Cpu& cpu) {
  const std::string architecture = architecture_of(cpu.triple);
  // Its baseline has NEON, unless that is taken away.
  std::string text = architecture == "aarch64" ? "-neon" : "";
  for (const std::string& feature : cpu.features) text += (text.empty() ? "+" : ",+") + feature;
  if (architecture == "riscv64" && cpu.vector_bits > 0) text += fmt::format(",+zvl{}b", cpu.vector_bits);
  return text;
}

// On Linux, floats are passed in their own registers, as its C libraries expect.
llvm::TargetOptions options_for(const Cpu& cpu) {
  llvm::TargetOptions options;
  const std::string architecture = architecture_of(cpu.triple);
  if (architecture == "riscv64" && has(cpu.features, "d")) options.MCOptions.ABIName = "lp64d";
  if (architecture == "arm" && cpu.triple.ends_with("hf")) options.FloatABIType = llvm::FloatABI::Hard;
  options.UseInitArray = true;
  if (!cpu.fuses_multiply_adds) options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return options;
}

}  // namespace

const llvm::Target* find_back_end(const std::string& triple) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
  });
  std::string reason;
  return llvm::TargetRegistry::lookupTarget(triple_argument(llvm::Triple::normalize(triple)), reason);
}

const llvm::Target& back_end_for(const std::string& triple) {
  const llvm::Target* target = find_back_end(triple);
  if (!target) throw unsupported("LLVM {} has no back end for '{}'", LLVM_VERSION_MAJOR, triple);
  return *target;
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Cpu& cpu) {
  return std::unique_ptr<llvm::TargetMachine>(
      back_end_for(cpu.triple)
          .createTargetMachine(triple_argument(cpu.triple),
                               cpu.is_freestanding ? cpu.name : baseline_cpu(cpu.triple), feature_string(cpu),
                               options_for(cpu), llvm::Reloc::PIC_, std::nullopt,
                               llvm::CodeGenOptLevel::Default));
}

void adopt_layout(llvm::Module& module, const llvm::TargetMachine& machine) {
  module.setTargetTriple(triple_argument(machine.getTargetTriple().str()));
  module.setDataLayout(machine.createDataLayout());
}

}  // namespace tilery::native
