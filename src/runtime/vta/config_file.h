// vta_config.json. Only the compiler and Python read one, so this is not in the shared runtime.
#pragma once

#include <filesystem>

#include "runtime/vta/config.h"

namespace tilery::runtime::vta {

// These check the design, and ignore keys that they do not know.
Config parse_config(std::string_view json);
Config read_config(const std::filesystem::path& path);

}  // namespace tilery::runtime::vta
