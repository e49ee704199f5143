#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tilery {

// The end of a message about an unknown name: "; did you mean 'a' or 'b'?", or nothing if none is near.
std::string suggestion(std::string_view name, std::span<const std::string> known);

}  // namespace tilery
