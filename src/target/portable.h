#pragma once

#include "target/target.h"

namespace tilery::target {

// A copy of the draft for each level of its architecture, which is this machine's unless it has a triple.
std::vector<Target> portable_levels(const Target& draft);

}  // namespace tilery::target
