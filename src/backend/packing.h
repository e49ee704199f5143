#pragma once

#include "loop/ir.h"

namespace tilery {

// Whether a block only rearranges weights. Packing when compiling must not widen them, as converting or
// repeating them would.
bool can_pack_when_compiling(const loop::Function& function, const loop::Block& factor);

}  // namespace tilery
