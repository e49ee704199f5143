#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "driver/partition/options.h"
#include "driver/report.h"
#include "onnx/options.h"
#include "ops/integer.h"
#include "support/bytes.h"
#include "support/error.h"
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
  std::filesystem::path dump_directory;                // empty for no dumps
  Progress progress;                                   // may be empty
  bool winograd = true;                                // whether convolutions may use that algorithm
  std::filesystem::path database;                      // of tuning records; empty for none
  onnx::CustomOperators custom_operators;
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

// Makes a graph, afresh each time, since the passes use it up.
using GraphSource = std::function<graph::Graph(const onnx::ImportOptions&)>;
// An ONNX file, its contents, or a graph from elsewhere.
using ModelSource = std::variant<std::filesystem::path, Bytes, GraphSource>;

// Writes the artifact into `output`, an empty file.
Report compile(const ModelSource& source, const CompileOptions& options, File& output);

// Everything that keeps a model from compiling, found without generating code.
std::vector<Error> find_blockers(const std::filesystem::path& model, const CompileOptions& options);

}  // namespace tilery::driver
