#pragma once

#include "runtime/profile/peaks.h"
#include "runtime/profile/report.h"
#include "runtime/profile/survey.h"

namespace tilery::runtime {

// Sets each call's work and time against its device's peaks. `calls` has one item for each of the report's.
void add_roofline(Report& report, const std::vector<SurveyedCall>& calls,
                  const std::map<std::string, Peaks>& peaks);

}  // namespace tilery::runtime
