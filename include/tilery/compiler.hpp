// The compiler as a library, in C++17. Link tilery::compiler.
#pragma once

#include "tilery/backends.hpp"
#include "tilery/graph.hpp"

#pragma GCC visibility push(default)

namespace tilery::api {

// As the arguments of `tilery.compile` in Python.
struct CompileOptions {
  std::vector<std::string> targets;  // none for the machine that compiles, or that measures
  std::map<std::string, std::vector<int64_t>> shapes;
  std::map<std::string, std::pair<int64_t, int64_t>> dims;  // inclusive ranges
  std::vector<std::string> output_names;
  bool winograd = true;
  std::string db;
  std::map<std::string, std::string> pins;  // devices, by the names of nodes
  std::string ties = "even";
  std::vector<api::backends::Backend> backends;
  std::string partition = "prefer-external";
  // For what `tune` or a partition measures.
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

// As the arguments of `tilery.tune`. Times are in seconds.
struct TuneOptions {
  double budget = 600;
  std::optional<int64_t> trials;
  bool first_valid = false;
  std::string search = "guided";
  uint64_t seed = 0;
  std::optional<double> timeout;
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
