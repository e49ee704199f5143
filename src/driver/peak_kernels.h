// The two kernels with which the profiler measures the peaks of the machine that runs an artifact.
#pragma once

#include "backend/gpu/source/grid_printer.h"
#include "llvm/compile.h"
#include "runtime/profile/notes.h"
#include "target/cpu_target.h"
#include "target/gpu_target.h"

namespace tilery::driver {

runtime::PeakKernel compute_peak(const target::Hardware& hardware);
runtime::PeakKernel memory_peak(const target::Hardware& hardware);

// Their object files.
std::vector<native::Binary> compile_peak_kernels(const target::CpuTarget& target);

// The same for every GPU. There are no grids for one that lacks int64.
runtime::PeakKernel gpu_compute_peak();
runtime::PeakKernel gpu_memory_peak();
std::vector<gpu::GridSource> gpu_peak_grids(const target::GpuTarget& target);

}  // namespace tilery::driver
