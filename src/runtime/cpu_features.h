// The instruction set extensions that the loader can test for, under LLVM's names. Generated code may use
// no others.
#pragma once

#include <string_view>
#include <vector>

#include "runtime/instruction_set.h"

namespace tilery::runtime {

// Empty for an unknown architecture.
std::vector<std::string_view> testable_features(std::string_view architecture);

// What this CPU has and the operating system has enabled.
const InstructionSet& host_instruction_set();

}  // namespace tilery::runtime
