#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Gives bound loops, and those under a pragma, the kinds that a CPU runs them with.
void resolve_marks(Body& body);

// A schedule for VTA runs anywhere else as plain loops over ordinary memory.
void drop_accelerator_marks(Body& body);

}  // namespace tilery::loop
