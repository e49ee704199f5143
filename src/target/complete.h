#pragma once

#include "runtime/machine.h"
#include "target/target.h"

namespace tilery::target {

// Checks the values that were spelled, and adds the rest: those of a device, the defaults and the keys.
Target complete(Target draft, Warnings& warnings);

// The target that makes the most of a machine, which may be another than this.
Target target_for(const runtime::Machine& machine);

}  // namespace tilery::target
