// The cost model of cooperative tiles.
#pragma once

#include <vector>

#include "loop/ir.h"
#include "target/gpu_target.h"

namespace tilery::gpu {

struct ProductSizes {
  double batch;
  double rows;
  double columns;
  double depth;
  int sum_bytes;
  int factor_bytes;               // as tensor cores take them; zero if they are not to be used
  std::vector<int64_t> parts{1};  // into which the depth can be cut, for more blocks
  // If the left factor is recomputed: the depth of the scores, and how many statistics a row has.
  double score_depth = 0;
  int statistics = 0;
};

struct Tiling {
  loop::TileShape shape;
  int64_t parts;
  double cycles;
};

// Those that fit the target, the fastest first. There may be none.
std::vector<Tiling> rank_tilings(const ProductSizes& sizes, const target::GpuTarget& target);

}  // namespace tilery::gpu
