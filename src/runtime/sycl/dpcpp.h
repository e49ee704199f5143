// The DPC++ compiler, which builds both a model's kernels and the runtime's bridge.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "support/subprocess.h"

namespace tilery::runtime::sycl_driver {

// $TILERY_DPCPP, or icpx in the cache folder, on PATH or in oneAPI's folder. Throws Unsupported if there is
// none.
std::filesystem::path find_dpcpp();

// Builds a shared library. `options` name the sources and the output, in `scratch`.
ProgramResult run_dpcpp(const std::filesystem::path& compiler, const std::vector<std::string>& options,
                        const std::filesystem::path& scratch);

}  // namespace tilery::runtime::sycl_driver
