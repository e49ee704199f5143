#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "driver/partition/options.h"
#include "onnx/options.h"
#include "ops/integer.h"
#include "runtime/manifest.h"
#include "support/file.h"

namespace tilery::driver {

// The values that a dimension may take, inclusive. Equal ends fix it.
struct DimensionRange {
  int64_t min;
  int64_t max;
};

// Told the current step and how much of the whole is done, from 0 to 1. Only the thread that called `compile`
// calls it. It may throw to cancel.
using Progress = std::function<void(std::string_view step, double done)>;

struct CompileOptions {
  std::vector<std::string> targets{"cpu"};             // each gives one variant, or several
  std::map<std::string, std::vector<int64_t>> shapes;  // by input name
  std::map<std::string, DimensionRange> dims;          // by dimension name
  std::vector<std::string> output_names;               // empty for the model's own outputs
  std::filesystem::path dump;                          // empty for no dumps
  Progress progress;                                   // may be empty
  bool winograd = true;                                // whether convolutions may use that algorithm
  std::filesystem::path db;                            // of tuning records; empty for none
  onnx::CustomOperators custom_ops;
  std::map<std::string, std::string> pins;  // devices, by the names of nodes; see passes::Devices
  ops::Ties ties = ops::Ties::ToEven;       // when integers are requantised
  PartitionOptions partition;
  // For `verify`: nothing is rewritten, fused or scheduled.
  bool is_reference = false;
  // An empty file for the weights of at least that many bytes, which the artifact then leaves out.
  File* weights_file = nullptr;
  size_t weights_limit = 1024;
};

// "even" or "up"
ops::Ties parse_ties(std::string_view name);

onnx::ImportOptions import_options(const CompileOptions& options);
// For the manifest: only those that shape the artifact, so that equal inputs give equal bytes.
runtime::Properties recorded_options(const CompileOptions& options);
// Those of them that decide what the artifact computes. Its target is not one.
CompileOptions options_from(const runtime::Manifest& manifest);

}  // namespace tilery::driver
