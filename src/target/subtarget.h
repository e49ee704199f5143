#pragma once

#include <span>

#include "target/target.h"

namespace tilery::target {

// An `llvm` target as LLVM understands it.
struct Subtarget {
  std::string triple;  // without one, that of the architecture that has the CPU
  std::string cpu;
  bool has_back_end = false;
  std::vector<std::string> features;  // under LLVM's names, with all that they imply
  // What was not understood, and so left out, with near matches.
  Warnings problems;
};

// The features in `assumed` come before the target's own changes.
Subtarget subtarget_of(const Target& spelled, std::span<const std::string> assumed = {});

}  // namespace tilery::target
