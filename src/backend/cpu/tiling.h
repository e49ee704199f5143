// The cost model for contractions.
#pragma once

#include <vector>

#include "backend/cpu/structure.h"

namespace tilery::cpu {

// Rates that are near enough for any recent core. Only their ratios matter.
constexpr double kMultiplyAddsPerCycle = 2;
constexpr double kL3BytesPerCycle = 12;
constexpr double kMemoryBytesPerCycle = 5;

// `batch` products of a rows x depth matrix and a depth x columns one.
struct ProductSizes {
  double batch;
  double rows;
  double columns;
  double depth;
  double row_footprint;  // elements of the first factor per row; below `depth` where windows overlap
  int element_bytes;
  bool rows_have_fixed_stride;  // otherwise every row of a tile needs a pointer register
  bool rows_collide = false;    // their stride puts them all in the same sets of L1
};

// For the part of a contraction whose spatial axes have these sizes.
ProductSizes product_sizes(const Block& contraction, std::span<const double> spatial, RowAxes rows);

// A task computes one panel of columns for one block of rows, a register tile at a time.
struct Tiling {
  int rows;
  int vectors;
  int tiles_per_block;
  double cycles;          // estimated, on all cores
  double compute_cycles;  // on one core, if everything is in cache

  bool has_tile_of(const Tiling& other) const { return rows == other.rows && vectors == other.vectors; }
};

// Every tiling whose tile fits the registers, the fastest first.
std::vector<Tiling> rank_tilings(const ProductSizes& sizes, const target::Hardware& hardware);

}  // namespace tilery::cpu
