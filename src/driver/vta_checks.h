// What a user must be told about a model that is compiled for VTA.
#pragma once

#include "passes/group.h"
#include "target/system.h"

namespace tilery::driver {

bool is_for_vta(const target::System& system);
// Throws if every kernel is the host's. `refusals` say why layers stayed there.
void require_work_for_vta(const std::vector<passes::Group>& groups, const std::vector<std::string>& refusals);
// Adds a warning if any kernel requantises, for a user who did not ask for ties to go up.
void warn_of_ties(const std::vector<passes::Group>& groups, std::vector<std::string>& warnings);

}  // namespace tilery::driver
