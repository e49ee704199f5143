// Elementwise operations, copies and transposes.
#include <algorithm>
#include <bit>

#include "backend/cpu/rules.h"
#include "loop/walk.h"

namespace tilery::cpu {
namespace {

namespace step = loop::step;
using loop::Axis;

// A parallel iteration has about this many elements: enough to hide the index arithmetic of fused loops.
constexpr int64_t kLeastTask = 256;
constexpr int64_t kLargestTask = 4096;
constexpr int64_t kFewestLanes = 4;

// How many trailing axes can be walked as one, because everything that they index is contiguous across them.
int mergeable_axes(const Block& map) {
  const Expr flat = with_flat_loads(map, map.value);
  for (size_t count = map.spatial.size(); count > 1; --count) {
    const std::vector<Axis> axes(map.spatial.end() - count, map.spatial.end());
    const Expr merged = expr::variable("merged");
    const loop::Indices parts = unflatten_index(merged, extents_of(axes));
    expr::Substitution replacements;
    for (size_t i = 0; i < count; ++i) replacements[axes[i].variable] = parts[i];
    expr::Analyzer analyzer;
    bind_axes(analyzer, map);
    analyzer.bind(merged, element_count(extents_of(axes)));
    const bool adds_only_unit_axes =
        std::ranges::count_if(axes, [](const Axis& axis) { return axis.extent != 1; }) <= 1;
    if (adds_only_unit_axes || is_affine_in(analyzer.simplify(substitute(flat, replacements)), merged))
      return static_cast<int>(count);
  }
  return 1;
}

}  // namespace

void vectorize_block(const Site& site, const Block& block, size_t free_loops) {
  Schedule& schedule = site.schedule;
  std::vector<Axis> axes = block.spatial;
  axes.insert(axes.end(), block.reduced.begin(), block.reduced.end());
  std::vector<std::string> loops = schedule.loops(block.output.name());
  axes.erase(axes.begin(), axes.end() - free_loops);
  loops.erase(loops.begin(), loops.end() - free_loops);

  // The innermost axis with more than one element; for a window, the innermost spatial one.
  const bool along_channels = structure_of(block) == Structure::Window && free_loops > block.reduced.size();
  size_t end = free_loops - (along_channels ? block.reduced.size() : 0);
  while (end > 0 && axes[end - 1].extent == 1) --end;
  if (end == 0) return;
  const Axis& axis = axes[end - 1];
  const std::string chosen = loops[end - 1];
  const int64_t most = schedule.largest_extent(chosen);
  if (most < kFewestLanes) {
    if (schedule.extent(chosen).as_integer()) schedule.apply(step::Unroll{chosen});
    return;
  }
  if (end < free_loops) {
    std::rotate(loops.begin() + end - 1, loops.begin() + end, loops.end());
    schedule.apply(step::Reorder{loops});
  }
  int64_t lanes = block.combiner ? lanes_along(block, axis, site.hardware)
                                 : lanes_for_map(block, axis, most, site.hardware);
  // A reduction is one chain of dependent operations per vector, and two chains are twice as fast.
  if (block.combiner && !along_channels && most >= 4 * lanes) lanes *= 2;
  if (most < lanes) lanes = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(most)));
  schedule.apply(step::Vectorize{chosen, site.choose_lanes(block, lanes, most)});
}

void schedule_map(const Site& site, const Block& original) {
  Schedule& schedule = site.schedule;
  const std::string name = original.output.name();
  if (original.spatial.empty()) return;
  if (site.is_task()) {
    vectorize_block(site, original, original.spatial.size());
    return;
  }
  // Merging reshapes the buffer under its readers, which are already scheduled; so only where there are none.
  const int count = schedule.readers(name).empty() ? mergeable_axes(original) : 1;
  if (count > 1) {
    schedule.apply(step::TransformLayout{
        name, step::MergeDimensions{static_cast<int>(original.spatial.size()) - count, count}});
  }
  const Block map = schedule.block(name);
  std::vector<std::string> outer = schedule.loops(name);
  const Axis& last = map.spatial.back();
  if (typical(last.extent) > kLargestTask || map.spatial.size() == 1) {
    const int64_t task = site.choose("task", name, kLargestTask, {kLargestTask / 4, kLargestTask * 4});
    const auto [piece, inner] = schedule.split(outer.back(), task);
    outer.back() = piece;
    schedule.apply(
        step::Vectorize{inner, site.choose_lanes(map, lanes_for_map(map, last, task, site.hardware), task)});
  } else {
    size_t inner = 1;
    while (inner + 1 < outer.size() && typical_count(std::span(map.spatial).last(inner)) < kLeastTask)
      ++inner;
    outer.resize(outer.size() - inner);
    vectorize_block(site, map, inner);
  }
  site.share_out(outer, typical_count(map.spatial));
}

}  // namespace tilery::cpu
