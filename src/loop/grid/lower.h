#pragma once

#include "loop/lower/lower.h"

namespace tilery::loop {

// What a GPU's language offers beyond the others.
struct GridOptions {
  int warp_size = 1;  // of the threads that can shuffle
  bool converts_float16 = false;
};

// Each statement of the result is a grid: a loop of blocks around a loop of threads, all of which run the
// rest. They run one after another. The function must have no plain loops.
Lowered lower_to_grids(Function scheduled, const GridOptions& options, const PassObserver& observe = {});

}  // namespace tilery::loop
