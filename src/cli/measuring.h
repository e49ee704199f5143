// Where `tune` and `compile` measure.
#pragma once

#include <nlohmann/json.hpp>

#include "cli/load.h"
#include "driver/compile.h"
#include "tune/bench.h"

namespace tilery::cli {

tune::Setup setup_of(const Measuring& measuring);

// Dask is a Python library, so the Python package drives a fleet. Returns the program, and then its
// arguments. `request` has those of `tilery.tune` that `compile` lacks, if it is for tuning.
std::vector<std::string> fleet_command(const std::string& model, const driver::CompileOptions& options,
                                       const Measuring& measuring, nlohmann::json request);

// The options, with whatever measurement must decide for them.
driver::CompileOptions with_partition(const std::string& model, driver::CompileOptions options,
                                      const Measuring& measuring);

}  // namespace tilery::cli
