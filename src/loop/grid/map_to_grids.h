// Gives the loops of a schedule to blocks and threads.
#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Before flattening: parallel loops become blocks, and what only a CPU acts on is dropped.
void resolve_marks_for_gpu(Body& body);

// Afterwards each statement is a `grid`. It keeps the meaning of the loops:
//
// - Loops of blocks count where they are in the perfect nest that starts the statement, and loops of threads
//   in the one that starts at the outermost. Others run in order.
// - Outside loops of threads, a vectorized loop is shared among the threads, and a reduction's parts are then
//   combined: by shuffles within a warp if `warp_size` is more than 1, and through shared memory.
// - The first thread runs the rest, and a barrier follows each piece.
void map_to_grids(Body& body, int warp_size);

}  // namespace tilery::loop
