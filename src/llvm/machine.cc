#include "llvm/machine.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Module.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <mutex>

#include "support/error.h"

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

const llvm::Target& llvm_target(const std::string& triple) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
  });
  std::string reason;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple_argument(triple), reason);
  if (!target) throw unsupported("LLVM {} cannot generate code for '{}'", LLVM_VERSION_STRING, triple);
  return *target;
}

// The CPU that has only what the architecture guarantees.
std::string baseline_cpu(const std::string& triple) {
  return architecture_of(triple) == "x86_64" ? "x86-64" : "generic";
}

std::string feature_string(const Cpu& cpu) {
  std::string text;
  for (const std::string& feature : cpu.features) text += (text.empty() ? "+" : ",+") + feature;
  return text;
}

std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string& triple, const std::string& name,
                                                 const std::string& features) {
#if LLVM_VERSION_MAJOR >= 22
  const llvm::Triple argument(triple);
#else
  const std::string& argument = triple;
#endif
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      llvm_target(triple).createMCSubtargetInfo(argument, name, features));
}

}  // namespace

std::string architecture_of(const std::string& triple) {
  return llvm::Triple::getArchTypeName(llvm::Triple(triple).getArch()).str();
}

Cpu host_cpu() {
  Cpu cpu{llvm::sys::getProcessTriple(), llvm::sys::getHostCPUName().str()};
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    if (feature.getValue()) cpu.features.push_back(feature.getKey().str());
  }
  std::ranges::sort(cpu.features);
  return cpu;
}

Cpu find_cpu(const std::string& triple, const std::string& name, const std::vector<std::string>& changes) {
  Cpu cpu{triple.empty() ? llvm::sys::getProcessTriple() : llvm::Triple::normalize(triple), name};
  if (!llvm::Triple(cpu.triple).isOSLinux()) throw unsupported("'{}' is not a Linux triple", triple);
  // Names are checked first: LLVM prints a warning, or aborts, on those that it does not know.
  const auto baseline = subtarget(cpu.triple, baseline_cpu(cpu.triple), "");
  if (name.empty()) cpu.name = baseline_cpu(cpu.triple);
  if (!baseline->isCPUStringValid(cpu.name))
    throw invalid_input("there is no {} CPU named '{}'", architecture_of(cpu.triple), name);
  const auto known = baseline->getAllProcessorFeatures();
  std::string list;
  for (const std::string& change : changes) {
    const bool is_signed = change.starts_with('+') || change.starts_with('-');
    if (!is_signed ||
        std::ranges::none_of(known, [&](const auto& feature) { return change.substr(1) == feature.Key; })) {
      throw invalid_input("'{}' is not + or - and a feature of {}", change, architecture_of(cpu.triple));
    }
    list += (list.empty() ? "" : ",") + change;
  }
  const auto resolved = subtarget(cpu.triple, cpu.name, list);
  for (const auto& feature : known) {
    if (resolved->hasFeature(feature.Value)) cpu.features.emplace_back(feature.Key);
  }
  return cpu;
}

std::unique_ptr<llvm::TargetMachine> make_machine(const Cpu& cpu) {
  return std::unique_ptr<llvm::TargetMachine>(
      llvm_target(cpu.triple)
          .createTargetMachine(triple_argument(cpu.triple), baseline_cpu(cpu.triple), feature_string(cpu),
                               llvm::TargetOptions(), llvm::Reloc::PIC_, std::nullopt,
                               llvm::CodeGenOptLevel::Default));
}

void adopt_layout(llvm::Module& module, const llvm::TargetMachine& machine) {
  module.setTargetTriple(triple_argument(machine.getTargetTriple().str()));
  module.setDataLayout(machine.createDataLayout());
}

}  // namespace tilery::native
