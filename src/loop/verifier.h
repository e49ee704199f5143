#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Checks types, and that every variable is bound where it is used and every block computed before it is read.
// A violation is an internal error that shows the function.
void verify(const Function& function);

}  // namespace tilery::loop
