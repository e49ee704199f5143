#pragma once

#include <optional>

#include "runtime/instruction_set.h"

namespace tilery::runtime {

// What a compiler needs to know of the machine that runs its code.
struct Machine {
  InstructionSet instruction_set;
  int64_t cores = 1;     // that the process may use
  int64_t l1_bytes = 0;  // zero if unknown
  int64_t l2_bytes = 0;
};

Machine this_machine();

// The most memory that this process has had resident, if the system tells.
std::optional<uint64_t> peak_resident_bytes();

}  // namespace tilery::runtime
