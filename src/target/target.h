#pragma once

#include <string_view>

#include "llvm/cpu.h"
#include "target/hardware.h"

namespace tilery::target {

struct Target {
  std::string architecture;
  native::Cpu cpu;  // has only features that the runtime can test for when it loads an artifact
  Hardware hardware;
  bool operator==(const Target&) const = default;
};

Target host();

// "cpu" is this machine. "llvm -mtriple=T -mcpu=C -mattr=+a,-b -num-cores=N", with every flag optional, is an
// explicit x86-64 or AArch64 CPU; given a triple, it does not depend on the machine that compiles.
Target parse(std::string_view spelling);

// "x86_64 znver4"
std::string describe(const Target& target);

}  // namespace tilery::target
