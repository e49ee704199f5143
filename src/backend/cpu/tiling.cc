#include "backend/cpu/tiling.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "expr/polynomial.h"
#include "loop/walk.h"

namespace tilery::cpu {
namespace {

constexpr double kMultiplyAddLatency = 4;
constexpr double kLoadsPerCycle = 2;
constexpr double kL2BytesPerCycle = 24;
// Clearing, storing and finishing one accumulator, and entering and leaving a tile.
constexpr double kCyclesPerAccumulator = 3;
constexpr double kCyclesPerTile = 40;
// Measured with 16 vector registers: beyond this many accumulators, one tile's end overlaps less with the
// next one's start. So a short reduction is faster in smaller tiles.
constexpr int kFewRegisters = 16;
constexpr double kAccumulatorsThatOverlap = 8;
constexpr double kCyclesPerFurtherAccumulator = 11;
constexpr double kCyclesPerTask = 40;
constexpr double kCyclesPerStep = 0.3;

constexpr int kMostVectors = 8;
constexpr int kMostRowPointers = 8;
// L1 commonly has eight ways of this size.
constexpr int64_t kWayBytes = 4096;
constexpr int kMostCollidingRows = 8;
constexpr double kMostTilesPerBlock = 256;

// Beside the accumulators a tile holds one row of vectors and a broadcast.
int most_rows(int vectors, const ProductSizes& sizes, const Hardware& hardware) {
  const int for_accumulators = hardware.vector_registers - vectors - 1 - hardware.spare_registers;
  int limit = hardware.most_tile_rows;
  if (!sizes.rows_have_fixed_stride) limit = std::min(limit, kMostRowPointers);
  if (sizes.rows_collide) limit = std::min(limit, kMostCollidingRows);
  return static_cast<int>(std::min<double>(sizes.rows, std::min(limit, for_accumulators / vectors)));
}

// A tile over shared panels reads whole ones, or an even part of one, unless it is the only tile.
bool suits_shared_panels(int vectors, const ProductSizes& sizes, const Hardware& hardware) {
  const int bytes = vectors * hardware.vector_bytes;
  const int panel = hardware.shared_panel_bytes;
  return panel % bytes == 0 || bytes % panel == 0 || bytes >= sizes.columns * sizes.element_bytes;
}

double cycles_around_tile(double accumulators, const Hardware& hardware) {
  const double further =
      hardware.vector_registers <= kFewRegisters ? std::max(accumulators - kAccumulatorsThatOverlap, 0.0) : 0;
  return kCyclesPerTile + accumulators * hardware.passes_per_vector * kCyclesPerAccumulator +
         further * kCyclesPerFurtherAccumulator;
}

void estimate(Tiling& tiling, const ProductSizes& sizes, const Hardware& hardware) {
  const double step_bytes = tiling.vectors * hardware.vector_bytes;
  const double panel_bytes = step_bytes * sizes.depth;
  const double panels = std::ceil(sizes.columns * sizes.element_bytes / step_bytes);
  const double tiles = std::ceil(sizes.rows / tiling.rows);
  const double blocks = std::ceil(tiles / tiling.tiles_per_block);
  const double rows = sizes.rows / tiles;
  const double half_l2 = static_cast<double>(hardware.l2_bytes) / 2;

  // One step of the reduction is bound by arithmetic, latency, loads, or the cache that holds the panel. A
  // small panel comes from there only for the first tile.
  const bool stays_in_l1 = 2 * panel_bytes <= static_cast<double>(hardware.l1_bytes);
  const double cycles_per_byte = 1 / (panel_bytes <= half_l2 ? kL2BytesPerCycle : kL3BytesPerCycle);
  const double passes = hardware.passes_per_vector;
  auto panel_cycles = [&](double vectors) {
    const double loads = (rows + vectors * passes) / kLoadsPerCycle;
    const double streaming = vectors * hardware.vector_bytes * cycles_per_byte;
    const double bound =
        std::max({rows * vectors * passes / kMultiplyAddsPerCycle, kMultiplyAddLatency, loads});
    // The units never overlap perfectly.
    const double step = bound + 0.2 * loads + kCyclesPerStep;
    const double stalls = (stays_in_l1 ? blocks : tiles) * std::max(streaming - 0.6 * bound, 0.0);
    return (tiles * step + stalls) * sizes.depth + tiles * cycles_around_tile(rows * vectors, hardware);
  };
  const double all_vectors = std::ceil(sizes.columns * sizes.element_bytes / hardware.vector_bytes);
  const double compute =
      (panels - 1) * panel_cycles(tiling.vectors) + panel_cycles(all_vectors - (panels - 1) * tiling.vectors);

  // A block of rows is read once if it stays in L2 while the panels pass; the panels are read once if they
  // all do.
  const double first_bytes = sizes.rows * sizes.row_footprint * sizes.element_bytes;
  const double second_bytes = panels * panel_bytes;
  const double traffic = first_bytes * (first_bytes / blocks <= half_l2 ? 1 : panels) +
                         second_bytes * (second_bytes <= half_l2 ? 1 : blocks);

  // Cores finish up to a task apart.
  const double tasks = sizes.batch * blocks * panels;
  const double rounds = std::ceil(tasks / hardware.cores) + (hardware.cores > 1 ? 0.25 : 0);
  tiling.compute_cycles = sizes.batch * compute;
  tiling.cycles = rounds * (sizes.batch * (compute + traffic / kL3BytesPerCycle) / tasks + kCyclesPerTask);
}

}  // namespace

ProductSizes product_sizes(const Block& contraction, std::span<const double> spatial, RowAxes rows) {
  ProductSizes sizes{1, 1, spatial.back(), typical_count(contraction.reduced)};
  for (int i = 0; i + 1 < std::ssize(spatial); ++i)
    (i >= rows.first && i < rows.first + rows.count ? sizes.rows : sizes.batch) *= spatial[i];
  sizes.row_footprint = sizes.depth;
  sizes.element_bytes = size_in_bytes(contraction.output.dtype());
  sizes.rows_have_fixed_stride = true;
  const auto all_rows = std::span(contraction.spatial).subspan(rows.first, rows.count);
  for (const Expr& load : loop::loads_in(with_flat_loads(contraction, contraction.value.operand(0)))) {
    const std::optional<Expr> stride = stride_of(load.operand(0), all_rows.back().variable);
    sizes.rows_have_fixed_stride &= stride && stride->as_integer();
    const int64_t bytes = stride ? stride->as_integer().value_or(0) * sizes.element_bytes : 0;
    sizes.rows_collide |= bytes != 0 && bytes % kWayBytes == 0;
    sizes.row_footprint = std::min(
        sizes.row_footprint, typical(load.buffer().shape()[0]) / std::max(typical_count(all_rows), 1.0));
  }
  return sizes;
}

std::vector<Tiling> rank_tilings(const ProductSizes& given, const Hardware& hardware) {
  ProductSizes sizes = given;
  for (double* size : {&sizes.batch, &sizes.rows, &sizes.columns, &sizes.depth}) *size = std::max(*size, 1.0);
  std::vector<Tiling> tilings;
  for (int vectors = 1; vectors <= kMostVectors; ++vectors) {
    if ((vectors - 1) * hardware.vector_bytes >= sizes.columns * sizes.element_bytes) break;
    if (!suits_shared_panels(vectors, sizes, hardware)) continue;
    for (int rows = most_rows(vectors, sizes, hardware); rows >= 1; --rows) {
      const int tiles = static_cast<int>(std::min(std::ceil(sizes.rows / rows), kMostTilesPerBlock));
      for (int per_block = tiles; per_block >= 1; per_block = per_block == 1 ? 0 : (per_block + 1) / 2) {
        Tiling tiling{rows, vectors, per_block};
        estimate(tiling, sizes, hardware);
        tilings.push_back(tiling);
      }
    }
  }
  std::ranges::sort(tilings, {}, [](const Tiling& t) {
    return std::tuple(t.cycles, t.vectors, t.rows, t.tiles_per_block);
  });
  return tilings;
}

}  // namespace tilery::cpu
