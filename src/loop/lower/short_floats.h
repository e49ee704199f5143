#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Does each operation on float16 or bfloat16 in float32 and rounds the result, converting with integer
// arithmetic. Afterwards such values are only loaded, stored, selected and bit-cast, which any target can do.
// One that `converts_float16` also keeps the casts between that and float32.
void widen_short_floats(Body& body, bool converts_float16 = false);

}  // namespace tilery::loop
