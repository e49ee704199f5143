#pragma once

#include <filesystem>

namespace tilery {

// $TILERY_CACHE, $XDG_CACHE_HOME/tilery or ~/.cache/tilery. It may not exist, and is empty if none is set.
std::filesystem::path cache_folder();

}  // namespace tilery
