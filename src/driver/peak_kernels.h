// The two kernels with which the profiler measures the peaks of the machine that runs an artifact.
#pragma once

#include "llvm/compile.h"
#include "runtime/profile/notes.h"
#include "target/cpu_target.h"

namespace tilery::driver {

runtime::PeakKernel compute_peak(const target::Hardware& hardware);
runtime::PeakKernel memory_peak(const target::Hardware& hardware);

// Their object files.
std::vector<native::Binary> compile_peak_kernels(const target::CpuTarget& target);

}  // namespace tilery::driver
