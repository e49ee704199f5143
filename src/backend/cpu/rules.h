// The schedule rules. Each only applies steps to a Schedule.
#pragma once

#include "backend/cpu/structure.h"

namespace tilery::cpu {

// The default schedule of any function.
Schedule schedule_for_cpu(loop::Function function, const Hardware& hardware);

// Gives a contraction's second factor a block of its own, for packing.
void isolate_packed_factor(Schedule& schedule, const Block& contraction);

// Inlines the maps that would cost more to store than to compute where they are read.
void inline_cheap_maps(Schedule& schedule);

// These two compute a reduction piece by piece inside the loops of its epilogue.
void schedule_contraction(Schedule& schedule, const Block& contraction, const Block& epilogue,
                          const Hardware& hardware);
void schedule_window(Schedule& schedule, const Block& window, const Block& epilogue,
                     const Hardware& hardware);

// Computes a block and the reductions that feed it row by row, so that a row stays in cache between stages,
// as in softmax and normalisation. Returns false, and does nothing, when there are no such reductions.
bool schedule_rows(Schedule& schedule, const Block& last, const Hardware& hardware);

void schedule_map(Schedule& schedule, const Block& map, const Hardware& hardware);

// Shared by the rules.

// Fuses the loops, and runs them in parallel if `work` elementary operations repay waking the workers.
std::string fuse_and_parallelize(Schedule& schedule, const std::vector<std::string>& loops, double work);
// Vectorises one of a block's innermost `free_loops` loops, which must still be its own, if any is worth it.
void vectorize_block(Schedule& schedule, const Block& block, size_t free_loops, const Hardware& hardware);

}  // namespace tilery::cpu
