#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/manifest.h"

namespace tilery::driver {

struct PassReport {
  std::string name;
  double seconds = 0;
};

struct KernelReport {
  std::string name;
  std::vector<std::string> nodes;  // of all its calls
  std::string backend;
  std::vector<std::string> schedule;  // the trace, one step a string
  int calls = 0;
  std::string origin;  // of the schedule: "default", "tuned" or "hand"
};

// What one compilation did.
struct Report {
  std::vector<runtime::Variant> variants;  // the best first; the kernels and the arena are its
  std::vector<PassReport> passes;
  std::vector<KernelReport> kernels;
  int64_t arena_bytes = 0;
  int64_t weight_bytes = 0;
  std::vector<std::string> warnings;
};

std::string to_json(const Report& report);

}  // namespace tilery::driver
