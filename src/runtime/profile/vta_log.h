#pragma once

#include <optional>

#include "runtime/profile/report.h"
#include "runtime/profile/survey.h"
#include "runtime/vta/debug.h"

namespace tilery::runtime {

// Keeps what this thread runs on VTA until it is stopped, by call.
class VtaLog {
 public:
  VtaLog();

  // What follows belongs to that position in Report::calls.
  void start_call(size_t call) { call_ = call; }
  void stop() { watcher_.reset(); }
  // The counters, and an activity for each instruction. The calls must have their devices and starts.
  void add_to(Report& report) const;
  // For the roofline: a call's operations are those of its GEMM steps.
  void count_operations(std::vector<SurveyedCall>& calls) const;

 private:
  struct Run {
    size_t call;
    vta::Config config;
    std::vector<vta::Instruction> instructions;
    vta::Counters counters;
  };

  size_t call_ = 0;
  std::vector<Run> runs_;
  std::optional<vta::Watcher> watcher_;
};

}  // namespace tilery::runtime
