// Lets measurement choose each region's back end.
#pragma once

#include "tune/partition/region_bench.h"

namespace tilery::tune {

// Whether compiling with these options starts with measurements: of a partition, or of back ends' variants.
bool needs_measurement(const driver::CompileOptions& options);

// The options to compile the bench's model with. Times come from its records, or else from the measurer,
// which may be null.
driver::PartitionOptions choose_partition(const RegionBench& bench, Measurer* measurer, const Setup& setup,
                                          const driver::Progress& progress);

// The same, on the setup's machine, if it is needed. Variants are not measured if the device is missing.
driver::PartitionOptions choose_partition(const driver::ModelSource& source,
                                          const driver::CompileOptions& options, const Setup& setup);

}  // namespace tilery::tune
