#pragma once

#include <string>
#include <unordered_map>

#include "llvm/compile.h"

namespace tilery::driver {

// Machine code by what it was compiled from, for compilations of one model that differ in a few kernels.
using CodeCache = std::unordered_map<std::string, native::Binary>;

}  // namespace tilery::driver
