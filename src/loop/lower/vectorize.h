#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Turns each vectorized loop into a loop over whole vectors and one masked remainder. A reduction keeps a
// vector of partial results, and folds it at the end.
void vectorize_loops(Body& body);

}  // namespace tilery::loop
