// What a target's CPU can do, under names such as "has_dotprod".
#pragma once

#include "target/target.h"

namespace tilery::target {

enum class ArmProfile { None, Application, Microcontroller };

// From the spelling alone.
ArmProfile arm_profile_of(const Target& target);

// A feature that does not apply to the architecture, or that LLVM cannot tell, is absent. The warnings are
// also those of the targets within it.
std::map<std::string, Value> features_of(const Target& target, Warnings& warnings);

}  // namespace tilery::target
