// The cost model for contractions.
#pragma once

#include <vector>

#include "target/hardware.h"

namespace tilery::cpu {

// `batch` products of a rows x depth matrix and a depth x columns one.
struct ProductSizes {
  double batch;
  double rows;
  double columns;
  double depth;
  double row_footprint;  // elements of the first factor per row; below `depth` where windows overlap
  int element_bytes;
  bool rows_have_fixed_stride;  // otherwise every row of a tile needs a pointer register
};

// A task computes one panel of columns for one block of rows, a register tile at a time.
struct Tiling {
  int rows;
  int vectors;
  int tiles_per_block;
  double cycles;  // estimated, on all cores
};

// Every tiling whose tile fits the registers, the fastest first.
std::vector<Tiling> rank_tilings(const ProductSizes& sizes, const target::Hardware& hardware);

}  // namespace tilery::cpu
