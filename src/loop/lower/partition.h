// Turns a loop into several that are simpler.
#pragma once

#include "expr/simplify.h"
#include "loop/ir.h"

namespace tilery::loop {

// Makes a loop of each extent, if it has two at most, as a split leaves them. Their tails then need no masks.
std::optional<Body> specialize_extent(const For& loop, expr::Analyzer& analyzer);

// Takes a choice out of a loop of one store, as padding and concatenation make them. If the condition is the
// same in every iteration, it goes around the loop. If it holds for the first iterations or for the last, the
// loop is cut in two there. The analyzer must know the enclosing loops.
std::optional<Body> partition(const For& loop, expr::Analyzer& analyzer);

}  // namespace tilery::loop
