#include "backend/gpu/rules.h"

#include <algorithm>

#include "backend/inline_maps.h"
#include "backend/packing.h"
#include "expr/traverse.h"
#include "loop/grid/product.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::gpu {
namespace {

using expr::Op;

// Neighbouring threads take neighbouring outputs, so their weights should be neighbours too.
void pack_weights(Schedule& schedule, const Block& block) {
  if (block.combiner != loop::Combiner::Sum || block.value.op() != Op::Mul || block.spatial.empty()) return;
  const Expr load = loop::without_cast(block.value.operand(1));
  const Expr& last = block.spatial.back().variable;
  if (load.op() != Op::Load || !has(schedule.function().constants, load.buffer()) || !contains(load, last) ||
      contains(load.operands().back(), last))
    return;
  Schedule packed = schedule;
  const std::string copy =
      packed.cache_read(block.output.name(), 1, loop::MemoryScope::Global, /*before_cast=*/true);
  if (!can_pack_when_compiling(packed.function(), packed.block(copy))) return;
  packed.apply(loop::step::Precompute{copy});
  schedule = std::move(packed);
}

// Consumers come first: they take producers into their loops.
template <class Rule>
void for_untouched_blocks(const Schedule& schedule, Rule rule) {
  std::vector<std::string> names = schedule.blocks();
  std::ranges::reverse(names);
  for (const std::string& name : names) {
    if (schedule.is_untouched(name)) rule(name);
  }
}

// Lowering computes these in their products' tiles.
std::vector<std::string> epilogues_of_tiles(const Schedule& schedule) {
  std::vector<std::string> names;
  for (const loop::Step& step : schedule.trace()) {
    const auto* tile = std::get_if<loop::step::Cooperate>(&step);
    if (const auto epilogue =
            tile ? epilogue_of(schedule.function(), schedule.block(tile->block)) : std::nullopt)
      add_once(names, epilogue->output.name());
  }
  return names;
}

}  // namespace

Schedule schedule_for_gpu(loop::Function function, const GpuTarget& target, const loop::Chooser& chooser) {
  Schedule schedule(std::move(function));
  const Site site{schedule, target, chooser};
  inline_maps(schedule);
  for_untouched_blocks(schedule,
                       [&](const std::string& name) { pack_weights(schedule, schedule.block(name)); });
  for_untouched_blocks(schedule, [&](const std::string& name) {
    if (!schedule_product(site, name)) spread_reduction(site, name);
  });
  const std::vector<std::string> epilogues = epilogues_of_tiles(schedule);
  for_untouched_blocks(schedule, [&](const std::string& name) {
    if (!has(epilogues, name)) schedule_rows(site, name);
  });
  return schedule;
}

}  // namespace tilery::gpu
