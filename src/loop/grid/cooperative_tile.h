#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Makes a grid of each cooperative product, in which a block computes one tile:
//
//   for each slice of the depth:
//     all threads fetch a slice of each factor into shared memory
//     each thread, or each warp's tensor cores, add its part of their product to sums in registers
//   the epilogue, from the registers
//
// The factors may be any expressions, so a convolution's windows are gathered as they are fetched. A
// recomputed left factor is never stored: the block walks along its rows a tile of scores at a time, once for
// the statistics and once for the product.
void expand_cooperative_tiles(Function& function);

}  // namespace tilery::loop
