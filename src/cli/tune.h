#pragma once

#include "cli/load.h"
#include "tune/tuner.h"

namespace tilery::cli {

struct TuneCommand {
  std::string model;
  driver::CompileOptions options{.targets = {}};  // with no target, that of the machine that measures
  tune::SearchOptions search;
  Measuring measuring;
  std::string plot;
  bool json = false;
};
void tune_model(const TuneCommand& command);

}  // namespace tilery::cli
