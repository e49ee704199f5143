#pragma once

#include "loop/schedule/choices.h"
#include "loop/schedule/schedule.h"

namespace tilery {

// Inlines maps, unless they are costly and read many times. For processors on which arithmetic is cheaper
// than memory.
void inline_maps(loop::Schedule& schedule);

}  // namespace tilery
