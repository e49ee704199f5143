// Instructions as people read them, in listings and in errors.
#pragma once

#include <span>

#include "runtime/vta/isa.h"
#include "support/error.h"

namespace tilery::runtime::vta {

const char* name_of(Memory memory);  // "INP"
const char* name_of(Unit unit);      // "load"

// "LOAD INP", "GEMM reset", "ALU SHR" or "NOP store"
std::string mnemonic_of(const Instruction& instruction);
// With every field.
std::string to_string(const Instruction& instruction);
// "instruction 7 (LOAD INP sram=0 ...)"
std::string cited(std::span<const Instruction> instructions, size_t number);

// One line for each. `buffers` is empty, or as in a Program.
std::string listing_of(std::span<const Instruction> instructions, std::span<const int64_t> buffers = {});
std::string listing_of(std::span<const MicroOp> micro_ops);

// For the tiles from `first` to before `end`, where there are `count`.
Error out_of_range(std::string_view place, int64_t first, int64_t end, int64_t count);

}  // namespace tilery::runtime::vta
