// The schedule rules. Each only applies steps to a Schedule.
#pragma once

#include "backend/cpu/site.h"

namespace tilery::cpu {

// Schedules any function. Without a chooser, that is the default schedule.
Schedule schedule_for_cpu(loop::Function function, const Hardware& hardware,
                          const loop::Chooser& chooser = {});

// Gives the factor of a reduction that would not load as whole vectors a block of its own, for packing.
void isolate_packed_factor(Schedule& schedule, const Block& contraction);
void pack_window_weights(Schedule& schedule, const Block& window);

// Inlines the maps that would cost more to store than to compute where they are read.
void inline_cheap_maps(Schedule& schedule);

// Cuts `last` into tasks, each of which also computes what it needs of the blocks before, so that their
// results stay in cache. Returns the tasks' loops: none if it would not pay. The blocks are still to be
// scheduled.
std::vector<std::string> start_pipeline(const Site& site, const Block& last);

// Makes one axis of a contraction's rows from axis `first` on, so that a tile can run across an image's rows.
// `last` is its epilogue, or itself. Returns the axes that were merged.
RowAxes merge_rows(Schedule& schedule, const Block& contraction, const Block& last, int first = 0);

// These two compute a reduction piece by piece inside the loops of its epilogue. A contraction needs none,
// and is then its own `last`.
void schedule_contraction(const Site& site, const Block& contraction, const Block& last);
void schedule_window(const Site& site, const Block& window, const Block& epilogue);

// Computes a block and the transforms that feed it tile by tile. Returns false, and does nothing, when it
// neither is nor reads a transform.
bool schedule_transforms(const Site& site, const Block& last);

// Computes a block and the reductions that feed it row by row, so that a row stays in cache between stages,
// as in softmax and normalisation. Returns false, and does nothing, when there are no such reductions.
bool schedule_rows(const Site& site, const Block& last);

void schedule_map(const Site& site, const Block& map);

// Vectorises one of a block's innermost `free_loops` loops, which must still be its own, if any is worth it.
void vectorize_block(const Site& site, const Block& block, size_t free_loops);

}  // namespace tilery::cpu
