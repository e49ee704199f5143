#pragma once

#include "loop/ir.h"
#include "runtime/profile/notes.h"
#include "target/hardware.h"

namespace tilery::driver {

// The two kernels with which the profiler measures the peaks of the machine that runs an artifact.
struct PeakKernels {
  std::vector<loop::Function> functions;  // already lowered
  runtime::PeakKernel compute;
  runtime::PeakKernel memory;
};

PeakKernels peak_kernels(const target::Hardware& hardware);

}  // namespace tilery::driver
