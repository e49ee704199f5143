#pragma once

#include "loop/lower/lower.h"

namespace tilery::loop {

// Turns blocks into stores, starts each reduction just outside its first reduction loop, gives temporaries
// their storage, and makes every buffer one-dimensional.
Lowered flatten(Function function);

}  // namespace tilery::loop
