// Matrix products and convolutions:
//
//   parallel for batch, block of rows, panel of columns:
//     for tile of rows in the block:
//       the register tile, over the whole reduction
//       the epilogue, from the tile in L1
#include <algorithm>
#include <cmath>

#include "backend/cpu/rules.h"
#include "backend/cpu/tiling.h"
#include "backend/packing.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

namespace step = loop::step;

bool reads_only_its_own_row(const Block& reader, const std::string& producer, int row_axis) {
  const loop::Axis& rows = reader.spatial[row_axis];
  return std::ranges::all_of(loop::loads_in(reader.value), [&](const Expr& load) {
    return load.buffer().name() != producer || rows.extent == 1 || load.operand(row_axis) == rows.variable;
  });
}

// Where a task has only some of the columns, it must start at the start of a panel.
Tiling choose_tiling(const Site& site, const std::string& block, const ProductSizes& sizes,
                     bool has_all_columns) {
  const std::vector<Tiling> all = rank_tilings(sizes, site.hardware);
  std::vector<Tiling> tiles;
  for (const Tiling& tiling : all) {
    const double panel_bytes = tiling.vectors * site.hardware.vector_bytes;
    if (!has_all_columns && std::fmod(sizes.columns * sizes.element_bytes, panel_bytes) != 0) continue;
    if (std::ranges::none_of(tiles, [&](const Tiling& known) { return known.has_tile_of(tiling); }))
      tiles.push_back(tiling);
  }
  if (tiles.empty()) return all.front();
  const Tiling tile = site.choose(
      "tile", block, tiles, [](const Tiling& t) { return loop::Option{{t.rows, t.vectors}, t.cycles}; });
  if (site.is_task()) return tile;
  std::vector<Tiling> blockings;
  std::ranges::copy_if(all, std::back_inserter(blockings),
                       [&](const Tiling& t) { return t.has_tile_of(tile); });
  return site.choose("tiles-per-block", block, blockings,
                     [](const Tiling& t) { return loop::Option{{t.tiles_per_block}, t.cycles}; });
}

// Returns whether the panels are weights.
bool pack_into_panels(Schedule& schedule, const Block& contraction, int64_t width, const Hardware& hardware) {
  const Expr packed = loop::without_cast(contraction.value.operand(1));
  const Block factor = schedule.block(packed.buffer().name());
  const bool is_weight = can_pack_when_compiling(schedule.function(), factor);
  if (is_weight && hardware.shared_panel_bytes > 0)
    width = hardware.shared_panel_bytes / size_in_bytes(contraction.output.dtype());
  // A panel holds the whole reduction; batch axes stay outside it.
  const auto batch_axes =
      std::ranges::count_if(packed.operands().first(packed.operands().size() - 1), [&](const Expr& index) {
        return std::ranges::any_of(contraction.spatial,
                                   [&](const loop::Axis& axis) { return contains(index, axis.variable); });
      });
  schedule.apply(
      step::TransformLayout{factor.output.name(), step::CutIntoPanels{width, static_cast<int>(batch_axes)}});
  if (is_weight) schedule.apply(step::Precompute{factor.output.name()});
  return is_weight;
}

}  // namespace

void isolate_packed_factor(Schedule& schedule, const Block& contraction) {
  cache_second_factor(schedule, contraction);
}

void pack_window_weights(Schedule& schedule, const Block& window) {
  if (window.combiner != loop::Combiner::Sum || window.value.op() != expr::Op::Mul) return;
  const Expr factor = loop::without_cast(window.value.operand(1));
  const Expr& channel =
      (structure_of(window) == Structure::Window ? window.spatial : window.reduced).back().variable;
  if (factor.op() != expr::Op::Load || !has(schedule.function().constants, factor.buffer()) ||
      !contains(factor, channel) || factor.operands().back() == channel) {
    return;
  }
  const Block packed = schedule.block(cache_second_factor(schedule, window));
  if (can_pack_when_compiling(schedule.function(), packed))
    schedule.apply(step::Precompute{packed.output.name()});
}

RowAxes merge_rows(Schedule& schedule, const Block& contraction, const Block& last, int first) {
  RowAxes rows = row_axes(contraction);
  const int skipped = std::clamp(first - rows.first, 0, rows.count - 1);
  rows = {rows.first + skipped, rows.count - skipped};
  if (rows.count == 1) return rows;

  Schedule merged = schedule;
  const step::MergeDimensions merge{rows.first, rows.count};
  merged.apply(step::TransformLayout{contraction.output.name(), merge});
  if (last.output != contraction.output) merged.apply(step::TransformLayout{last.output.name(), merge});
  // The epilogue finds its tile only if the simplifier sees that splitting the merged axis and joining it
  // again changes nothing, and a size may be too intricate for that.
  if (!reads_only_its_own_row(merged.block(last.output.name()), contraction.output.name(), rows.first))
    return {rows.first + rows.count - 1, 1};
  schedule = std::move(merged);
  return rows;
}

void schedule_contraction(const Site& site, const Block& original, const Block& original_last) {
  Schedule& schedule = site.schedule;
  const std::string name = original.output.name();
  // A pipeline has merged what it can.
  const RowAxes candidates =
      site.is_task() ? row_axes(original) : merge_rows(schedule, original, original_last);
  const int row_axis = site.is_task() ? candidates.first + candidates.count - 1 : candidates.first;
  const Block contraction = schedule.block(name);
  const Block last = schedule.block(original_last.output.name());
  const size_t rank = contraction.spatial.size();

  const ProductSizes sizes = product_sizes(contraction, site.sizes(last), {row_axis, 1});
  const double all_columns = typical(contraction.spatial.back().extent);
  const Tiling tiling = choose_tiling(site, name, sizes, sizes.columns == all_columns);
  const int lanes = site.hardware.vector_bytes / sizes.element_bytes;
  const int64_t width = int64_t{tiling.vectors} * lanes;
  const bool streams_weights = pack_into_panels(schedule, contraction, width, site.hardware);

  std::vector<std::string> own = site.loops(contraction);
  std::vector<std::string> outer = site.loops(last);
  outer.resize(rank);
  auto [tile, rows] = schedule.split(outer[row_axis], tiling.rows, step::Tail::Balance);
  const auto [panel, columns] = schedule.split(outer.back(), width);
  outer.pop_back();
  outer.erase(outer.begin() + row_axis);
  if (!site.is_task()) {
    const step::Tail tail = schedule.extent(tile).as_integer() ? step::Tail::Balance : step::Tail::Shrink;
    const auto [block, tile_in_block] = schedule.split(tile, tiling.tiles_per_block, tail);
    outer.push_back(block);
    tile = tile_in_block;
  }
  // Neighbouring tasks share rows. The other way round, they share a panel.
  const bool has_two_orders =
      !site.is_task() && schedule.extent(outer.back()) != 1 && schedule.extent(panel) != 1;
  const bool is_panel_outside = has_two_orders && site.choose("panel-outside", name, 0, {1}) == 1;
  outer.insert(outer.end() - (is_panel_outside ? 1 : 0), panel);

  // The register tile's nest is the reduction, then rows, then columns.
  const std::vector<std::string> reduction(own.begin() + std::ssize(contraction.spatial), own.end());
  if (last.output.name() == name) {
    schedule.apply(
        step::Reorder{concatenated(concatenated(outer, {tile}), concatenated(reduction, {rows, columns}))});
  } else {
    schedule.apply(step::Reorder{concatenated(outer, {tile, rows, columns})});
    schedule.apply(step::Vectorize{
        columns,
        site.choose_lanes(last, lanes_for_map(last, last.spatial.back(), width, site.hardware), width)});
    schedule.apply(step::ComputeAt{name, tile});
    std::rotate(own.begin() + row_axis, own.begin() + row_axis + 1, own.begin() + rank - 1);
    std::rotate(own.begin() + rank - 2, own.begin() + rank, own.end());
    schedule.apply(step::Reorder{own});
  }
  schedule.apply(step::Tensorize{reduction.front(), lanes});
  // One row reads its weights as long streams, which the hardware follows.
  if (streams_weights && schedule.has_padded_tile(reduction.front()) &&
      site.choose("prefetch", name, sizes.rows > 1 ? 1 : 0, {0, 1}) == 1) {
    // A task that has some of the columns of each matrix goes on with the same panel of the next one.
    const bool skips_panels = sizes.columns < all_columns && sizes.batch > 1;
    const int64_t ahead =
        skips_panels ? static_cast<int64_t>(std::ceil(all_columns / static_cast<double>(width))) : 1;
    schedule.apply(step::Prefetch{reduction.front(), tile, ahead});
  }
  // Last: the steps above reason more exactly about loops that are not fused.
  site.share_out(outer, sizes.batch * sizes.rows * sizes.columns * (1 + sizes.depth / lanes));
}

}  // namespace tilery::cpu
