#pragma once

#include "cli/load.h"
#include "tune/tuner.h"

namespace tilery::cli {

struct TuneCommand {
  std::string model;
  driver::CompileOptions options{.targets = {}};  // with no target, that of the machine that measures
  tune::SearchOptions search;
  std::string inputs;
  std::map<std::string, int64_t> sizes;
  int threads = 0;
  RemoteOptions remote;
  std::string fleet;
  std::vector<std::string> devices;
  std::string plot;
  bool json = false;
};
void tune_model(const TuneCommand& command);

}  // namespace tilery::cli
