// The subcommands, apart from the parsing of their options.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "cli/load.h"
#include "driver/compile.h"
#include "runtime/benchmark.h"
#include "runtime/profile/profiler.h"
#include "runtime/rpc/server.h"

namespace tilery::cli {

struct CompileCommand {
  std::string model;
  std::string output;
  std::string report;
  std::string weights;
  driver::CompileOptions options;
  Measuring measuring;
  std::string emit = "artifact";
  std::optional<std::string> name;
  // Names and limits.
  std::vector<std::pair<std::string, int64_t>> pools;
  std::vector<std::pair<std::string, int64_t>> constant_pools;
  bool quiet = false;
};
void compile(const CompileCommand& command);

struct CheckCommand {
  std::string model;
  driver::CompileOptions options;
};
void check(const CheckCommand& command);

struct RunCommand {
  ModelToLoad load;
  std::string inputs;
  std::string outputs;
};
void run(const RunCommand& command);

struct BenchCommand {
  ModelToLoad load;
  std::string inputs;
  std::map<std::string, int64_t> dims;
  runtime::BenchmarkOptions benchmark{.timing = {.warmup = 3, .repeat = 5, .min_total_ms = 2000}};
  bool json = false;
};
void bench(const BenchCommand& command);

struct ProfileCommand {
  ModelToLoad load;
  std::string inputs;
  std::map<std::string, int64_t> dims;
  runtime::ProfileOptions profile;
  std::string format = "table";
  runtime::TableOptions table;
  std::optional<std::string> function;
  bool counters = false;
  std::string events;
};
void profile(const ProfileCommand& command);

struct VerifyCommand {
  ModelToLoad load;
  std::string model;
  std::string inputs;
  std::map<std::string, int64_t> dims;
  std::optional<double> tolerance;
};
void verify(const VerifyCommand& command);

struct InspectCommand {
  std::string artifact;
  bool json = false;
  bool plan = false;
  bool instructions = false;
  bool verify_weights = false;
};
void inspect(const InspectCommand& command);

struct TargetCommand {
  std::optional<std::string> spelling;
  RemoteOptions remote;
  bool json = false;
};
void explain_target(const TargetCommand& command);

struct ServeCommand {
  bool stdio = false;
  runtime::rpc::Address address;
  std::string key_file;
  runtime::rpc::Limits limits;
};
void serve(const ServeCommand& command);

}  // namespace tilery::cli
