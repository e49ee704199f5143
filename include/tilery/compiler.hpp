// The compiler as a library, in C++17. Link tilery::compiler.
#pragma once

#include "tilery/backends.hpp"
#include "tilery/graph.hpp"

#pragma GCC visibility push(default)

namespace tilery::api {

// As the flags of `tilery compile`.
struct CompileOptions {
  std::vector<std::string> targets;  // none for the machine that compiles, or that measures
  std::map<std::string, std::vector<int64_t>> shapes;
  std::map<std::string, std::pair<int64_t, int64_t>> dims;  // inclusive ranges
  bool winograd = true;
  std::string db;
  std::map<std::string, std::string> pins;  // devices, by the names of nodes
  std::vector<api::backends::Backend> backends;
  std::string partition = "prefer-external";
  // For what a partition measures, as in TuneOptions.
  std::map<std::string, int64_t> at;
  std::string remote;
  int threads = 0;
};

struct Artifact {
  std::string bytes;   // of a .tly file
  std::string report;  // JSON

  void save(const std::string& path) const;
  Model load(const LoadOptions& options = {}) const {
    return Model::load_memory(bytes.data(), bytes.size(), options);
  }
};

Artifact compile(const Graph& graph, const CompileOptions& options = {});

// As the flags of `tilery tune`. Zero leaves a number at its default.
struct TuneOptions {
  double budget_seconds = 600;
  std::map<std::string, int64_t> at;
  std::string remote;
  int threads = 0;
  int64_t trials = 0;
  bool first_valid = false;
  std::function<void(const std::string&)> on_message;
};

struct TuningResult {
  double speedup;
  std::string summary;  // JSON
  std::string plot;     // SVG
};

// Adds records to `options.db`.
TuningResult tune(const Graph& graph, const CompileOptions& options, const TuneOptions& tuning = {});

}  // namespace tilery::api

#pragma GCC visibility pop
