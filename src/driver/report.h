#pragma once

#include <cstdint>
#include <optional>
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
  std::string origin;                // of the schedule: "default", "tuned", "hand" or "external"
  std::vector<std::string> devices;  // of all its calls
};

// A copy between devices. One from or to the "caller" is not made if the caller's tensor is on that device.
struct CopyReport {
  std::string from;
  std::string to;
  std::vector<std::string> names;  // of the input or output, or of the nodes that compute the tensor
  std::string bytes;               // a number, or an expression of dimensions
};

// Some nodes on one back end.
struct RegionReport {
  std::string backend;  // "native" for Tilery's own kernels
  std::string variant;
  std::vector<std::string> operators;
  std::vector<std::string> nodes;
  std::optional<double> seconds;  // if it was measured
  double charge = 0;              // in seconds, for copies between devices
  std::string failure;
  std::vector<RegionReport> alternatives;  // all that share a node with it
};

// A partition that was measured as a whole model.
struct CoverReport {
  std::string name;
  std::optional<double> seconds;
  std::string failure;
  bool is_chosen = false;
};

struct PartitionReport {
  std::vector<RegionReport> regions;
  std::vector<CoverReport> covers;
  int64_t measurements = 0;  // that no record could answer
};

// What one compilation did.
struct Report {
  std::vector<runtime::Variant> variants;  // the best first; the kernels and the arena are its
  std::vector<PassReport> passes;
  std::vector<KernelReport> kernels;
  std::vector<CopyReport> copies;
  PartitionReport partition;
  int64_t arena_bytes = 0;
  int64_t weight_bytes = 0;
  std::vector<std::string> warnings;
};

std::string to_json(const Report& report);

}  // namespace tilery::driver
