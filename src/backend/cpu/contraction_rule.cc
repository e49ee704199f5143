// Matrix products and convolutions:
//
//   parallel for batch, block of rows, panel of columns:
//     for tile of rows in the block:
//       the register tile, over the whole reduction
//       the epilogue, from the tile in L1
#include <algorithm>

#include "backend/cpu/rules.h"
#include "backend/cpu/tiling.h"
#include "expr/polynomial.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

namespace step = loop::step;

step::Tail tail_for(const Expr& extent) {
  return extent.as_integer() > 0 ? step::Tail::Balance : step::Tail::Shrink;
}

// The epilogue finds its tile only if the simplifier sees that splitting the merged axis and joining it again
// changes nothing, and a size may be too intricate for that.
RowAxes mergeable_rows(const Block& contraction) {
  const RowAxes rows = row_axes(contraction);
  const auto extents = std::span(contraction.output.shape()).subspan(rows.first, rows.count);
  const Expr merged = expr::variable("merged");
  expr::Analyzer analyzer;
  analyzer.bind(merged, element_count(extents));
  const bool rejoins = analyzer.simplify(flatten_index(unflatten_index(merged, extents), extents)) ==
                       analyzer.simplify(merged);
  return rejoins ? rows : RowAxes{rows.first + rows.count - 1, 1};
}

ProductSizes sizes_of(const Block& contraction, int row_axis) {
  const loop::Axis& rows = contraction.spatial[row_axis];
  const Expr first = with_flat_loads(contraction, contraction.value.operand(0));
  ProductSizes sizes{1, typical(rows.extent), typical(contraction.spatial.back().extent),
                     typical_count(contraction.reduced)};
  for (int i = 0; i + 1 < std::ssize(contraction.spatial); ++i)
    sizes.batch *= i == row_axis ? 1 : typical(contraction.spatial[i].extent);
  sizes.row_footprint = sizes.depth;
  sizes.element_bytes = size_in_bytes(contraction.output.dtype());
  sizes.rows_have_fixed_stride = true;
  for (const Expr& load : loop::loads_in(first)) {
    const std::optional<Expr> stride = stride_of(load.operand(0), rows.variable);
    sizes.rows_have_fixed_stride &= stride && stride->as_integer();
    sizes.row_footprint =
        std::min(sizes.row_footprint, typical(load.buffer().shape()[0]) / std::max(sizes.rows, 1.0));
  }
  return sizes;
}

// Packing when compiling must not widen stored weights, as converting or repeating them would.
bool can_pack_when_compiling(const loop::Function& function, const Block& factor) {
  if (!size_in_bytes(factor.output).as_integer()) return false;
  double stored = 0;
  for (const expr::Buffer& source : buffers_read_by(loop::Stmt{factor})) {
    if (!has(function.constants, source)) return false;
    stored += typical(size_in_bytes(source));
  }
  auto is_used = [&](const Expr& dim) { return contains(factor.value, dim); };
  return stored > 0 && typical(size_in_bytes(factor.output)) <= stored &&
         std::ranges::none_of(function.dims, is_used);
}

// Returns whether the panels are weights.
bool pack_into_panels(Schedule& schedule, const Block& contraction, int64_t width) {
  const Expr& packed = contraction.value.operand(1);
  const Block factor = schedule.block(packed.buffer().name());
  const bool is_weight = can_pack_when_compiling(schedule.function(), factor);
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
  schedule.cache_read(contraction.output.name(), 1);
}

void schedule_contraction(Schedule& schedule, const Block& original, const Block& epilogue,
                          const Hardware& hardware) {
  const std::string name = original.output.name();
  const std::string finish = epilogue.output.name();
  // With the pixels of a convolution as one axis, a tile can run across image rows.
  const RowAxes merged = mergeable_rows(original);
  if (merged.count > 1) {
    for (const std::string& block : {name, finish}) {
      schedule.apply(step::TransformLayout{block, step::MergeDimensions{merged.first, merged.count}});
    }
  }
  const Block contraction = schedule.block(name);
  const int row_axis = merged.first;
  const ProductSizes sizes = sizes_of(contraction, row_axis);
  const Tiling tiling = rank_tilings(sizes, hardware).front();
  const int lanes = hardware.vector_bytes / sizes.element_bytes;
  const int64_t width = int64_t{tiling.vectors} * lanes;
  const bool streams_weights = pack_into_panels(schedule, contraction, width);

  std::vector<std::string> outer = schedule.loops(finish);
  const step::Tail tail = tail_for(contraction.spatial[row_axis].extent);
  const auto [tiles, rows] = schedule.split(outer[row_axis], tiling.rows, tail);
  const auto [block, tile] = schedule.split(tiles, tiling.tiles_per_block, tail);
  const auto [panel, columns] = schedule.split(outer.back(), width);
  outer.pop_back();
  outer.erase(outer.begin() + row_axis);
  outer.insert(outer.end(), {block, panel});
  std::vector<std::string> order = outer;
  order.insert(order.end(), {tile, rows, columns});
  schedule.apply(step::Reorder{order});

  std::vector<std::string> own = schedule.loops(name);
  schedule.apply(step::ComputeAt{name, tile});
  // Its loops become: batch axes (now of one iteration), reduction, rows, columns.
  const size_t rank = contraction.spatial.size();
  std::rotate(own.begin() + row_axis, own.begin() + row_axis + 1, own.begin() + rank - 1);
  std::rotate(own.begin() + rank - 2, own.begin() + rank, own.end());
  schedule.apply(step::Reorder{own});
  const std::string& head = own[rank - 2];
  schedule.apply(step::Tensorize{head, lanes});
  if (streams_weights) schedule.apply(step::Prefetch{head, tile});

  schedule.apply(step::Vectorize{columns, lanes_along(epilogue, epilogue.spatial.back(), hardware)});
  // Last: the steps above reason more exactly about loops that are not fused.
  fuse_and_parallelize(schedule, outer, sizes.batch * sizes.rows * sizes.columns * (1 + sizes.depth / lanes));
}

}  // namespace tilery::cpu
