// The schedule rules of every GPU. Each only applies steps to a Schedule.
#pragma once

#include "loop/schedule/choices.h"
#include "loop/schedule/schedule.h"
#include "target/gpu_target.h"

namespace tilery::gpu {

using expr::Expr;
using loop::Block;
using loop::Schedule;
using loop::typical;
using loop::typical_count;
using target::GpuTarget;

// Schedules a function that has no plain loops. Without a chooser, that is the default schedule.
Schedule schedule_for_gpu(loop::Function function, const GpuTarget& target,
                          const loop::Chooser& chooser = {});

struct Site {
  Schedule& schedule;
  const GpuTarget& target;
  const loop::Chooser& chooser;  // may be empty
};

// Gives a sum of products that is large enough on every side to cooperative tiles, with the scores and the
// softmax that lead to it if there are any. Returns false, and does nothing, for any other block.
bool schedule_product(const Site& site, const std::string& block);

// Cuts a reduction that has few results and many terms into parts, for more blocks to work on.
void spread_reduction(const Site& site, const std::string& block);

// Gives each element of a block to a thread; or, where it reads reductions, each row and its reductions to a
// thread or to a block.
void schedule_rows(const Site& site, const std::string& block);

}  // namespace tilery::gpu
