// From a scheduled function to what a GPU's driver loads.
#pragma once

#include <span>

#include "backend/gpu/source/grid_printer.h"
#include "loop/lower/lower.h"
#include "target/gpu_target.h"

namespace tilery::gpu {

loop::Lowered lower(loop::Function scheduled, const target::GpuTarget& target,
                    const loop::PassObserver& observe = {});

// Throws if a grid is past the target's limits, or needs what it lacks.
std::vector<GridSource> print(const loop::Function& lowered, const target::GpuTarget& target);

// Of a whole file; see `file_of`. Any thread may call it.
runtime::GpuImage compile(const std::string& source, const target::GpuTarget& target);

}  // namespace tilery::gpu
