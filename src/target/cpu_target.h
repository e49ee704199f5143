#pragma once

#include <span>

#include "llvm/cpu.h"
#include "runtime/manifest.h"
#include "target/hardware.h"
#include "target/target.h"

namespace tilery::target {

// A target, as the CPU back end needs it.
struct CpuTarget {
  runtime::Variant variant;
  native::Cpu cpu;  // has only features that the runtime can test for when it loads an artifact
  Hardware hardware;
  // If set, for kernels with elements that are not 32 bits wide. LLVM 22 miscompiles some of those for SVE.
  std::shared_ptr<CpuTarget> for_other_widths;
};

inline constexpr size_t kMostVariants = 16;

// Throws Unsupported for a target that there is no code generator for, and InvalidInput for a name that LLVM
// does not know.
CpuTarget cpu_target(const Target& target);

// The same where that is for Linux, and otherwise for any CPU whose objects are ELF files.
CpuTarget standalone_cpu_target(const Target& target);

// The variants of one artifact, from the spellings of `parse_variants`: the best first, each with a name of
// its own, and all packing weights alike.
std::vector<CpuTarget> cpu_targets(std::span<const std::string> spellings);

// For code that runs while compiling. It runs on this machine, and rounds as it would on any other.
CpuTarget reproducible_host();

}  // namespace tilery::target
