#pragma once

#include "loop/schedule/schedule.h"

namespace tilery {

// Whether a block only rearranges weights. Packing when compiling must not widen them, as converting or
// repeating them would.
bool can_pack_when_compiling(const loop::Function& function, const loop::Block& factor);

// Gives the second factor of a sum of products a block of its own, and returns its name. Narrow integers stay
// narrow there.
std::string cache_second_factor(loop::Schedule& schedule, const loop::Block& product);

}  // namespace tilery
