// What a run does, apart from how long it takes.
#pragma once

#include <optional>

#include "runtime/profile/notes.h"
#include "runtime/profile/runner.h"

namespace tilery::runtime {

// Each count is empty if the compiler could not tell.
struct CallWork {
  std::optional<int64_t> operations;
  std::optional<int64_t> nominal_operations;
  std::optional<int64_t> bytes;
  bool is_float64 = false;
};

struct SurveyedCall {
  size_t site;
  std::string shapes;  // "float32[1, 64], float32[1, 10]"
  int64_t live_bytes;  // of the tensors, other than weights, that this call or a later one needs
  CallWork work;
};

// Makes one run. It refuses one with more calls than a report can reasonably hold.
std::vector<SurveyedCall> survey(Runner& runner, const std::vector<CallNotes>& notes, bool counts_work);

}  // namespace tilery::runtime
