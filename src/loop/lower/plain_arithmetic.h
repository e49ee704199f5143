#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Spells out what C and the GPU languages leave undefined, or define otherwise: division by zero and of
// negative numbers, long shifts, conversions that saturate, extremes of NaN, and arithmetic on bool. It also
// multiplies out small powers. Afterwards each operation means what it does in C.
void plain_arithmetic(Body& body);

// Whether the value still needs a library of mathematical functions once it is lowered.
bool needs_math_library(const Expr& value);

}  // namespace tilery::loop
