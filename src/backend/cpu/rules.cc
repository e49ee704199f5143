#include "backend/cpu/rules.h"

#include <algorithm>
#include <limits>

#include "support/lists.h"

namespace tilery::cpu {
namespace {

// Schedules a block that is still in its own loops, with the producers that belong inside them.
void schedule_stage(const Site& site, const Block& block) {
  const Block reduction = site.reduction_finished_by(block).value_or(block);
  if (structure_of(reduction) == Structure::Contraction) {
    schedule_contraction(site, reduction, block);
  } else if (structure_of(block) == Structure::Window) {
    vectorize_block(site, block, block.spatial.size() + block.reduced.size());
  } else if (structure_of(reduction) == Structure::Window) {
    schedule_window(site, reduction, block);
  } else if (!schedule_transforms(site, block) && !schedule_rows(site, block)) {
    schedule_map(site, block);
  }
}

// Consumers come first: they take producers into their loops.
std::vector<std::string> last_to_first(const Schedule& schedule) {
  std::vector<std::string> names = schedule.blocks();
  std::ranges::reverse(names);
  return names;
}

void schedule_with_producers(const Site& top, const std::string& last) {
  Schedule& schedule = top.schedule;
  const std::vector<std::string> tasks = start_pipeline(top, schedule.block(last));
  if (tasks.empty()) {
    schedule_stage(top, schedule.block(last));
    return;
  }
  const Site task = top.task(tasks.size());
  for (const std::string& name : last_to_first(schedule)) {
    if (has(schedule.blocks(), name) && has(schedule.loops(name), tasks.back()) && task.can_take(name))
      schedule_stage(task, schedule.block(name));
  }
  top.share_out(tasks, std::numeric_limits<double>::infinity());
}

// A window accumulates in registers, and so needs an epilogue to store them, if only a copy.
void give_windows_epilogues(const Site& top) {
  for (const std::string& name : top.schedule.blocks()) {
    const Block block = top.schedule.block(name);
    if (structure_of(block) != Structure::Window || !top.schedule.is_untouched(name)) continue;
    const std::vector<std::string> readers = top.schedule.readers(name);
    const std::optional<Block> finished = readers.size() == 1 && !readers[0].empty()
                                              ? top.reduction_finished_by(top.schedule.block(readers[0]))
                                              : std::nullopt;
    if (!finished || finished->output != block.output) top.schedule.cache_write(name);
  }
}

}  // namespace

Schedule schedule_for_cpu(loop::Function function, const Hardware& hardware, const loop::Chooser& chooser) {
  Schedule schedule(std::move(function));
  const Site top{schedule, hardware, chooser};
  for (const std::string& name : schedule.blocks()) {
    const Block block = schedule.block(name);
    if (structure_of(block) == Structure::Contraction) isolate_packed_factor(schedule, block);
  }
  inline_cheap_maps(schedule);
  for (const std::string& name : schedule.blocks()) {
    const Block block = schedule.block(name);
    if (block.combiner && structure_of(block) != Structure::Contraction) pack_window_weights(schedule, block);
  }
  give_windows_epilogues(top);

  for (const std::string& name : last_to_first(schedule)) {
    if (schedule.is_untouched(name)) schedule_with_producers(top, name);
  }
  return schedule;
}

}  // namespace tilery::cpu
