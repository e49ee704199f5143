#pragma once

#include "loop/schedule/choices.h"
#include "loop/schedule/schedule.h"
#include "target/gpu_target.h"

namespace tilery::vta {

// For a function on packed tensors whose stages are what VTA has instructions for: copies of its inputs, at
// most one sum of products, maps, and a last stage that narrows the result. Throws Unsupported for others.
loop::Schedule schedule_for_vta(const loop::Function& function, const target::VtaTarget& target,
                                const loop::Chooser& chooser = {});

}  // namespace tilery::vta
