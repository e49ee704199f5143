#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Writes out unrolled and single-iteration loops, drops what never runs, simplifies every index, and makes
// floored divisions of non-negative indices the cheaper truncating ones.
void simplify_loops(Body& body);

}  // namespace tilery::loop
