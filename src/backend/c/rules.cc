//   for each pixel or row:                       for each pixel:
//     copy its window, unless that is one run      for each group of channels:
//     for each four columns:                         for each tap: update the group
//       for each term: update the four sums          the epilogue
//       the epilogue
#include <algorithm>

#include "backend/c/backend.h"
#include "backend/c/vector_loops.h"
#include "backend/cpu/rules.h"
#include "backend/inline_maps.h"
#include "backend/packing.h"
#include "expr/simplify.h"
#include "expr/traverse.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::c {
namespace {

using expr::Expr;
using loop::Block;
using loop::Schedule;
namespace step = loop::step;

// With their pointers, these fill the registers.
constexpr int64_t kSumsInRegisters = 4;
// Vectors sum in memory, and a longer group tests for padding less often.
constexpr int64_t kLongestGroup = 64;

// Whether the terms of one sum lie side by side.
bool is_one_run(const Block& product, const Expr& factor) {
  const Expr load = cpu::with_flat_loads(product, loop::without_cast(factor));
  if (load.op() != expr::Op::Load) return false;
  expr::Analyzer analyzer;
  bind_axes(analyzer, product);
  const Expr start = analyzer.simplify(
      load.operand(0) - flatten_index(variables_of(product.reduced), extents_of(product.reduced)));
  return std::ranges::none_of(product.reduced,
                              [&](const loop::Axis& axis) { return contains(start, axis.variable); });
}

// Makes each column's weights one run.
void pack_columns(Schedule& schedule, const Block& product) {
  if (is_one_run(product, product.value.operand(1))) return;
  Schedule packed = schedule;
  const std::string weights = cache_second_factor(packed, product);
  if (!can_pack_when_compiling(packed.function(), packed.block(weights))) return;
  packed.apply(step::TransformLayout{weights, step::CutIntoPanels{1, 0}});
  packed.apply(step::Precompute{weights});
  schedule = std::move(packed);
}

// Computes `width` results of the reduction at a time, along the last axis of its epilogue. Returns the
// reduction's loops: those that reduce, and then that axis.
std::vector<std::string> compute_in_groups(Schedule& schedule, const Block& reduction, const Block& epilogue,
                                           int64_t width) {
  const std::string& name = reduction.output.name();
  std::vector<std::string> own = schedule.loops(name);
  const std::string last = schedule.loops(epilogue.output.name()).back();
  const bool is_long_enough = bounds(epilogue.spatial.back().extent).min >= width;
  schedule.apply(step::ComputeAt{
      name, schedule.split(last, width, is_long_enough ? step::Tail::Overlap : step::Tail::Shrink).outer});
  own.erase(own.begin(), own.begin() + std::ssize(reduction.spatial) - 1);
  std::rotate(own.begin(), own.begin() + 1, own.end());
  schedule.apply(step::Reorder{own});
  return own;
}

int64_t fitting(int64_t most, const Block& block) {
  return std::clamp<int64_t>(bounds(block.spatial.back().extent).max, 1, most);
}

void schedule_product(Schedule& schedule, const Block& original, const Block& epilogue) {
  const std::string& name = original.output.name();
  pack_columns(schedule, original);
  const Block product = schedule.block(name);
  const bool has_runs = is_one_run(product, product.value.operand(1));
  std::string window;
  if (has_runs && !is_one_run(product, product.value.operand(0)) &&
      !loop::loads_in(product.value.operand(0)).empty()) {
    const bool widens = size_in_bytes(loop::without_cast(product.value.operand(0)).dtype()) <
                        size_in_bytes(product.output.dtype());
    window = schedule.cache_read(name, 0, loop::MemoryScope::Global, widens);
  }
  const std::vector<std::string> outer = schedule.loops(epilogue.output.name());
  std::vector<std::string> loops =
      compute_in_groups(schedule, product, epilogue, fitting(kSumsInRegisters, product));
  schedule.apply(step::Unroll{loops.back()});
  loops.pop_back();
  if (has_runs) schedule.fuse(loops);
  if (!window.empty()) schedule.apply(step::ComputeAt{window, outer[outer.size() - 2]});
}

void schedule_window(Schedule& schedule, const Block& window, const Block& epilogue,
                     const target::CTarget& target) {
  cpu::pack_window_weights(schedule, window);
  const int64_t channels = window.spatial.back().extent.as_integer().value_or(0);
  if (!target.has_mve || channels < kLanes || is_float(window.output.dtype())) {
    schedule.apply(step::Unroll{
        compute_in_groups(schedule, window, epilogue, fitting(kSumsInRegisters, window)).back()});
    return;
  }
  const int64_t vectors = (channels + kLanes - 1) / kLanes;
  const int64_t groups = (channels + kLongestGroup - 1) / kLongestGroup;
  compute_in_groups(schedule, window, epilogue, std::min((vectors + groups - 1) / groups * kLanes, channels));
}

// Computes each reduction that `map` alone reads, and only once, where that happens.
void take_reductions(Schedule& schedule, const Block& map) {
  const std::vector<Expr> loads = loop::loads_in(map.value);
  for (const Expr& load : loads) {
    const std::string& name = load.buffer().name();
    if (has(schedule.blocks(), name) && schedule.is_movable(name) && schedule.block(name).combiner &&
        schedule.readers(name).size() == 1 && std::ranges::count(loads, load.buffer(), &Expr::buffer) == 1 &&
        can_prove(less_equal(element_count(map.output.shape()), element_count(load.buffer().shape())))) {
      schedule.apply(step::ComputeAt{name, schedule.loops(map.output.name()).back()});
    }
  }
}

}  // namespace

Schedule schedule_for_c(loop::Function function, const target::CTarget& target) {
  Schedule schedule(std::move(function));
  const loop::Chooser none;
  const cpu::Site site{schedule, {}, none};
  inline_maps(schedule);

  // Consumers come first: they take producers into their loops.
  std::vector<std::string> names = schedule.blocks();
  std::ranges::reverse(names);
  for (const std::string& name : names) {
    if (!schedule.is_untouched(name) || schedule.block(name).spatial.empty()) continue;
    if (schedule.block(name).combiner) schedule.cache_write(name);  // so that it sums in registers
    const Block last = schedule.block(name);
    const std::optional<Block> reduction = site.reduction_finished_by(last);
    if (reduction && cpu::structure_of(*reduction) == cpu::Structure::Contraction) {
      schedule_product(schedule, *reduction, last);
    } else if (reduction && cpu::structure_of(*reduction) == cpu::Structure::Window) {
      schedule_window(schedule, *reduction, last, target);
    } else {
      take_reductions(schedule, last);
    }
  }
  return schedule;
}

}  // namespace tilery::c
