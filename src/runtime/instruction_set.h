#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilery::runtime {

// What code needs, or what a CPU offers.
struct InstructionSet {
  std::string architecture;           // "x86_64", "aarch64", "arm" or "riscv64"
  std::vector<std::string> features;  // from cpu_features.h
  // The length of SVE's or RISC-V's vectors; zero without them. SVE code is right at exactly its length, and
  // RISC-V code at any longer one too.
  int64_t vector_bits = 0;

  bool operator==(const InstructionSet&) const = default;
};

// Why a CPU cannot run the code; empty if it can.
std::string obstacle_to(const InstructionSet& needed, const InstructionSet& offered);

// "aarch64 with neon, sve, and vectors of exactly 256 bits"
std::string requirements_text(const InstructionSet& needed);

}  // namespace tilery::runtime
