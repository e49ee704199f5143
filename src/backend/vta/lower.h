#pragma once

#include "loop/ir.h"
#include "runtime/vta/program.h"
#include "target/gpu_target.h"

namespace tilery::vta {

// As many as the instruction buffer of the reference runtime holds.
inline constexpr int64_t kMostInstructions = int64_t{1} << 21;

// The program's buffers are the function's inputs and then its outputs. Throws InvalidInput for a schedule
// that VTA cannot run.
runtime::vta::Program lower(loop::Function scheduled, const target::VtaTarget& target);

}  // namespace tilery::vta
