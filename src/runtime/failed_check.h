#pragma once

#include "runtime/bytecode.h"
#include "support/error.h"

namespace tilery::runtime {

// What the user is told when a kernel gives this status, on any device.
Error failure_of(const CallSite& site, int32_t status);

}  // namespace tilery::runtime
