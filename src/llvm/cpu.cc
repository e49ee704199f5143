#include "llvm/cpu.h"

#include <llvm/Config/llvm-config.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>

#include "llvm/machine.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::native {
namespace {

llvm::Triple parsed(const std::string& triple) { return llvm::Triple(llvm::Triple::normalize(triple)); }

std::unique_ptr<llvm::MCSubtargetInfo> subtarget(const std::string& triple, const std::string& cpu = "",
                                                 const std::string& features = "") {
#if LLVM_VERSION_MAJOR >= 22
  const llvm::Triple argument = parsed(triple);
#else
  const std::string argument = parsed(triple).str();
#endif
  std::unique_ptr<llvm::MCSubtargetInfo> info(
      back_end_for(triple).createMCSubtargetInfo(argument, cpu, features));
  if (!info) throw unsupported("LLVM {} cannot describe the CPUs of '{}'", LLVM_VERSION_MAJOR, triple);
  return info;
}

}  // namespace

int llvm_major_version() { return LLVM_VERSION_MAJOR; }
std::string host_triple() { return llvm::sys::getProcessTriple(); }
std::string host_cpu_name() { return llvm::sys::getHostCPUName().str(); }

std::string architecture_of(const std::string& triple) {
  const llvm::Triple::ArchType architecture = parsed(triple).getArch();
  return architecture == llvm::Triple::thumb ? "arm" : llvm::Triple::getArchTypeName(architecture).str();
}

bool is_plain_linux(const std::string& triple) {
  const llvm::Triple system = parsed(triple);
  const bool has_short_pointers = system.isX32() || system.getEnvironment() == llvm::Triple::GNUILP32;
  return system.isOSLinux() && !system.isAndroid() && !has_short_pointers;
}

bool uses_elf(const std::string& triple) { return parsed(triple).isOSBinFormatELF(); }

std::vector<std::string> back_ends() {
  std::vector<std::string> names;
  for (int number = llvm::Triple::UnknownArch + 1; number <= llvm::Triple::LastArchType; ++number) {
    std::string name = llvm::Triple::getArchTypeName(static_cast<llvm::Triple::ArchType>(number)).str();
    if (has_back_end(name)) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

bool has_back_end(const std::string& triple) { return find_back_end(triple) != nullptr; }

std::vector<std::string> cpu_names(const std::string& triple) {
  const auto info = subtarget(triple);
  std::vector<std::string> names;
  for (const auto& cpu : info->getAllProcessorDescriptions()) names.emplace_back(cpu.Key);
  if (parsed(triple).isAArch64()) {
    for (const llvm::AArch64::Alias& alias : llvm::AArch64::CpuAliases) add_once(names, alias.AltName.str());
  }
  return names;
}

std::vector<std::string> feature_names(const std::string& triple) {
  const auto info = subtarget(triple);
  std::vector<std::string> names;
  for (const auto& feature : info->getAllProcessorFeatures()) names.emplace_back(feature.Key);
  return names;
}

std::string baseline_cpu(const std::string& triple) {
  const std::string architecture = architecture_of(triple);
  if (architecture == "x86_64") return "x86-64";
  if (architecture == "riscv64") return "generic-rv64";
  return architecture == "aarch64" || architecture == "arm" ? "generic" : "";
}

std::vector<std::string> features_of(const std::string& triple, const std::string& cpu,
                                     std::span<const std::string> changes) {
  std::string list;
  for (const std::string& change : changes) list += (list.empty() ? "" : ",") + change;
  const auto info =
      subtarget(triple, parsed(triple).isAArch64() ? llvm::AArch64::resolveCPUAlias(cpu).str() : cpu, list);
  std::vector<std::string> features;
  for (const auto& feature : info->getAllProcessorFeatures()) {
    if (info->hasFeature(feature.Value)) features.emplace_back(feature.Key);
  }
  return features;
}

}  // namespace tilery::native
