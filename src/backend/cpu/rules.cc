#include "backend/cpu/rules.h"

#include <algorithm>

namespace tilery::cpu {
namespace {

constexpr double kLeastParallelWork = 16384;

bool is_tiled(const Block& block) {
  const Structure structure = structure_of(block);
  return structure == Structure::Contraction || structure == Structure::Window;
}

// Schedules a block that is still in its own loops, with the producers that belong inside them.
void schedule_stage(Schedule& schedule, Block block, const Hardware& hardware) {
  std::optional<Block> reduction = reduction_finished_by(schedule, block);
  if (is_tiled(block)) {
    // Accumulating in a small buffer needs an epilogue, if only a copy.
    reduction = schedule.block(schedule.cache_write(block.output.name()));
    block = schedule.block(block.output.name());
  }
  if (reduction && structure_of(*reduction) == Structure::Contraction) {
    schedule_contraction(schedule, *reduction, block, hardware);
  } else if (reduction && structure_of(*reduction) == Structure::Window) {
    schedule_window(schedule, *reduction, block, hardware);
  } else if (!schedule_rows(schedule, block, hardware)) {
    schedule_map(schedule, block, hardware);
  }
}

}  // namespace

Schedule schedule_for_cpu(loop::Function function, const Hardware& hardware) {
  Schedule schedule(std::move(function));
  for (const std::string& name : schedule.blocks()) {
    const Block block = schedule.block(name);
    if (structure_of(block) == Structure::Contraction) isolate_packed_factor(schedule, block);
  }
  inline_cheap_maps(schedule);

  // Consumers first: they take producers into their loops.
  std::vector<std::string> stages = schedule.blocks();
  std::ranges::reverse(stages);
  for (const std::string& name : stages) {
    if (schedule.is_untouched(name)) schedule_stage(schedule, schedule.block(name), hardware);
  }
  return schedule;
}

std::string fuse_and_parallelize(Schedule& schedule, const std::vector<std::string>& loops, double work) {
  std::string fused = schedule.fuse(loops);
  if (work >= kLeastParallelWork) schedule.apply(loop::step::Parallelize{fused});
  return fused;
}

}  // namespace tilery::cpu
