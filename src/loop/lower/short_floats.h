#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Does each operation on float16 or bfloat16 in float32 and rounds the result, converting with integer
// arithmetic. Afterwards such values are only loaded, stored, selected and bit-cast, which any target can do.
void widen_short_floats(Body& body);

}  // namespace tilery::loop
