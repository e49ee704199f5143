// The parts of a report that come from the plan.
#pragma once

#include "driver/kernel_set.h"
#include "driver/report.h"
#include "plan/program.h"

namespace tilery::driver {

std::vector<KernelReport> report_kernels(const KernelSet& kernels, const plan::Program& program);
std::vector<CopyReport> report_copies(const plan::Program& program);

}  // namespace tilery::driver
