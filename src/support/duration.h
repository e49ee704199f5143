#pragma once

#include <string_view>

namespace tilery {

// The seconds in "90", "90s", "10m" or "1.5h". Throws InvalidInput unless they are positive.
double parse_duration(std::string_view text);

}  // namespace tilery
