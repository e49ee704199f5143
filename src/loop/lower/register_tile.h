#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Expands each tensorized nest
//
//   for k...: for row: for column: C[row, column] += A[row, k...] * B[k..., column]
//
// into code that keeps all of C in vector registers. Each step of the reduction loads B's vectors, and then
// broadcasts one element of A per row beside the multiply-adds that use it. There is a copy of the code for
// each number of rows and of columns that can occur. It serves every contraction, element type and vector
// width.
void expand_register_tiles(Body& body);

}  // namespace tilery::loop
