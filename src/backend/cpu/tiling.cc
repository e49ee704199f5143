#include "backend/cpu/tiling.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace tilery::cpu {
namespace {

using target::Hardware;

// Rates that are near enough for any recent core. Only their ratios matter.
constexpr double kMultiplyAddsPerCycle = 2;
constexpr double kMultiplyAddLatency = 4;
constexpr double kLoadsPerCycle = 2;
constexpr double kL2BytesPerCycle = 32;
constexpr double kL3BytesPerCycle = 12;
// Clearing, storing and finishing one accumulator, and entering and leaving a tile.
constexpr double kCyclesPerAccumulator = 3;
constexpr double kCyclesPerTile = 40;
constexpr double kCyclesPerTask = 40;

constexpr int kMostVectors = 8;
constexpr int kMostRows = 12;
constexpr int kMostRowPointers = 8;
constexpr double kMostTilesPerBlock = 256;

// Beside the accumulators a tile holds one row of vectors and a broadcast.
int most_rows(int vectors, const ProductSizes& sizes, const Hardware& hardware) {
  const int for_accumulators = hardware.vector_registers - vectors - 1 - hardware.spare_registers;
  const int limit = sizes.rows_have_fixed_stride ? kMostRows : kMostRowPointers;
  return static_cast<int>(std::min<double>(sizes.rows, std::min(limit, for_accumulators / vectors)));
}

double estimate(const Tiling& tiling, const ProductSizes& sizes, const Hardware& hardware) {
  const double step_bytes = tiling.vectors * hardware.vector_bytes;
  const double panel_bytes = step_bytes * sizes.depth;
  const double panels = std::ceil(sizes.columns * sizes.element_bytes / step_bytes);
  const double tiles = std::ceil(sizes.rows / tiling.rows);
  const double blocks = std::ceil(tiles / tiling.tiles_per_block);
  const double rows = sizes.rows / tiles;
  const double half_l2 = static_cast<double>(hardware.l2_bytes) / 2;

  // One step of the reduction is bound by arithmetic, latency, loads, or the cache that holds the panel.
  const double loads = (rows + tiling.vectors) / kLoadsPerCycle;
  const double streaming = 2 * panel_bytes <= static_cast<double>(hardware.l1_bytes)
                               ? 0
                               : step_bytes / (panel_bytes <= half_l2 ? kL2BytesPerCycle : kL3BytesPerCycle);
  const double bound =
      std::max({rows * tiling.vectors / kMultiplyAddsPerCycle, kMultiplyAddLatency, loads, streaming});
  const double step = bound + 0.1 * loads;  // the units never overlap perfectly
  const double compute =
      tiles * panels * (step * sizes.depth + rows * tiling.vectors * kCyclesPerAccumulator + kCyclesPerTile);

  // A block of rows is read once if it stays in L2 while the panels pass; the panels are read once if they
  // all do.
  const double first_bytes = sizes.rows * sizes.row_footprint * sizes.element_bytes;
  const double second_bytes = panels * panel_bytes;
  const double traffic = first_bytes * (first_bytes / blocks <= half_l2 ? 1 : panels) +
                         second_bytes * (second_bytes <= half_l2 ? 1 : blocks);

  // Cores finish up to a task apart.
  const double tasks = sizes.batch * blocks * panels;
  const double rounds = std::ceil(tasks / hardware.cores) + (hardware.cores > 1 ? 0.25 : 0);
  return rounds * (sizes.batch * (compute + traffic / kL3BytesPerCycle) / tasks + kCyclesPerTask);
}

}  // namespace

std::vector<Tiling> rank_tilings(const ProductSizes& given, const Hardware& hardware) {
  ProductSizes sizes = given;
  for (double* size : {&sizes.batch, &sizes.rows, &sizes.columns, &sizes.depth}) *size = std::max(*size, 1.0);
  std::vector<Tiling> tilings;
  for (int vectors = 1; vectors <= kMostVectors; ++vectors) {
    if ((vectors - 1) * hardware.vector_bytes >= sizes.columns * sizes.element_bytes) break;
    for (int rows = most_rows(vectors, sizes, hardware); rows >= 1; --rows) {
      const int tiles = static_cast<int>(std::min(std::ceil(sizes.rows / rows), kMostTilesPerBlock));
      for (int per_block = tiles; per_block >= 1; per_block = per_block == 1 ? 0 : (per_block + 1) / 2) {
        Tiling tiling{rows, vectors, per_block};
        tiling.cycles = estimate(tiling, sizes, hardware);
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
