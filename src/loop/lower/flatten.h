#pragma once

#include "loop/lower/lower.h"

namespace tilery::loop {

enum class Processor { Cpu, Microcontroller, Gpu };

// Turns blocks into stores, starts each reduction just outside its first reduction loop, gives temporaries
// their storage, and makes every buffer one-dimensional.
Lowered flatten(Function function, Processor processor);

}  // namespace tilery::loop
