#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Replaces exp, log, tanh and erf on float32 by branch-free polynomials, which vectorise and inline. Each is
// within 3 units in the last place, subnormals included, and treats NaN and infinities as the C library does.
void inline_math(Body& body);

}  // namespace tilery::loop
