// Lowered functions as a file of C99.
#pragma once

#include "loop/ir.h"
#include "target/c_target.h"

namespace tilery::c {

// Exports each kernel under its name, with the convention of support/kernel_abi.h.
std::string print_kernels(std::span<const loop::Function* const> kernels, const target::CTarget& target);

// Exports only a host program, in the same way. `declarations` are those of its constants.
std::string print_program(const loop::Function& program, std::span<const loop::Function* const> kernels,
                          std::string_view declarations, const target::CTarget& target);

}  // namespace tilery::c
