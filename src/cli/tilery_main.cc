// The command line of the commands that need the compiler.
#include "backend/gpu/toolchain/toolchain.h"
#include "cli/command_line.h"
#include "cli/doctor.h"
#include "cli/measuring.h"
#include "cli/options.h"
#include "cli/quantize.h"
#include "cli/tune.h"
#include "tune/measure.h"
#include "tune/partition/partition.h"

namespace tilery::cli {
namespace {

std::vector<int64_t> parse_shape(std::string_view text) {
  std::vector<int64_t> shape;
  if (text.empty()) return shape;
  for (const std::string_view size : split(text, ",")) shape.push_back(parse_size(size));
  return shape;
}

driver::DimensionRange parse_range(std::string_view text) {
  const auto ends = split(text, "..");
  const driver::DimensionRange range{parse_size(ends.front()), parse_size(ends.back())};
  if (ends.size() > 2 || range.min > range.max)
    throw invalid_input("'{}' is not a range from low to high", text);
  return range;
}

// "sram=32K", or a name alone
std::pair<std::string, int64_t> parse_pool(const std::string& text) {
  const size_t sign = text.find('=');
  if (sign == std::string::npos) return {text, INT64_MAX};
  return {text.substr(0, sign), parse_bytes(text.substr(sign + 1))};
}

void add_emit_options(CLI::App& app, CompileCommand& command) {
  app.add_option("--emit", command.emit, "An artifact, or a folder with code that needs no runtime")
      ->check(CLI::IsMember({"artifact", "shared", "static", "c"}));
  app.add_option_function<std::string>(
      "--name", [&name = command.name](const std::string& text) { name = text; },
      "Of the emitted files and symbols (default: the model's file's)");
  const auto add_pools = [&](const std::string& flag, const std::string& help, auto& pools) {
    add_repeated(app, flag, help, [flag, &pools](const Strings& texts) {
      try {
        for (const std::string& text : texts) pools.push_back(parse_pool(text));
      } catch (const Error& error) {
        throw CLI::ValidationError(flag, error.what());
      }
    })->type_name("NAME[=32K]");
  };
  add_pools("--pool", "Memory for the emitted code's workspace; earlier ones fill first", command.pools);
  add_pools("--constant-pool", "The same for its constants", command.constant_pools);
}

void add_import_options(CLI::App& app, driver::CompileOptions& options) {
  add_bindings(app, "--shape", "Fix an input's shape", options.shapes, parse_shape)
      ->type_name("NAME=1,3,224,224");
  add_bindings(app, "--dim", "Fix a symbolic dimension, or give its range", options.dims, parse_range)
      ->type_name("NAME=N|LO..HI");
  add_list(app, "--output-names", "Compute these tensors instead of the model's outputs",
           options.output_names);
}

void add_pass_options(CLI::App& app, driver::CompileOptions& options) {
  add_bindings(
      app, "--pin", "Run a node on a device such as cpu or cuda:1; NAME may end in *", options.pins,
      +[](std::string_view device) { return std::string(device); })
      ->type_name("NAME=DEVICE");
  app.add_option_function<std::string>(
         "--ties", [&options](const std::string& name) { options.ties = driver::parse_ties(name); },
         "Where a half goes when integers are requantised (default: even)")
      ->check(CLI::IsMember({"even", "up"}));
  app.add_flag_callback(
      "--no-winograd", [&options] { options.winograd = false; },
      "Compute every convolution directly, so that a NaN spreads no further than its windows");
}

CLI::Option* add_duration(CLI::App& app, const std::string& flag, const std::string& help,
                          const std::function<void(double)>& store) {
  return app.add_option_function<double>(flag, store, help)->transform(as_seconds())->type_name("90s|10m|2h");
}

void add_search_options(CLI::App& app, tune::SearchOptions& search) {
  app.add_option_function<std::string>(
         "--db", [&search](const std::string& path) { search.db = path; },
         "The records to start from and to add to")
      ->required()
      ->type_name("FILE.jsonl");
  add_duration(app, "--budget", "Wall-clock time to spend (default: 10m)",
               [&search](double seconds) { search.budget = seconds; });
  app.add_option_function<int64_t>(
         "--trials", [&search](int64_t count) { search.trials = count; },
         "Try at most this many candidates for a kernel")
      ->check(CLI::PositiveNumber);
  app.add_flag("--first-valid", search.first_valid, "Stop at each kernel's first valid candidate");
  app.add_option_function<std::string>(
         "--search", [&search](const std::string& name) { search.search = tune::parse_search(name); },
         "How to pick candidates (default: guided)")
      ->check(CLI::IsMember({"guided", "random"}));
  app.add_option("--seed", search.seed, "For the search's random choices");
  add_duration(app, "--timeout", "After which a candidate counts as hung (default: 10 s and 50 runs)",
               [&search](double seconds) { search.timeout = seconds; });
}

void add_measuring_options(CLI::App& app, Measuring& measuring) {
  auto* inputs = app.add_option("--inputs", measuring.inputs, "The inputs (default: seeded random ones)")
                     ->type_name("FILE.npz");
  add_bindings(app, "--at", "The size to measure at, of a dimension that stays symbolic", measuring.sizes,
               parse_size)
      ->type_name("NAME=N")
      ->excludes(inputs);
  app.add_option("--threads", measuring.threads, "Threads to use (default: one for each core)")
      ->check(CLI::Range(1, runtime::ThreadPool::kMaxThreads));
  auto* remote = add_remote_options(app, measuring.remote);
  auto* fleet =
      app.add_option("--fleet", measuring.fleet, "Build and measure on the workers of this Dask scheduler")
          ->type_name("ADDRESS")
          ->excludes(remote);
  add_repeated(app, "--fleet-device",
               "A resource of the fleet that stands for a device (default: one for each host)",
               [&devices = measuring.devices](const Strings& given) { devices = given; })
      ->type_name("NAME[=REMOTE]")
      ->needs(fleet);
}

void add_tune(CLI::App& parent) {
  const auto command = std::make_shared<TuneCommand>();
  CLI::App& app = *parent.add_subcommand("tune", "Search for faster schedules of a model's kernels");
  app.add_option("model", command->model, "The ONNX file")->required();
  add_search_options(app, command->search);
  app.add_option("--target", command->options.targets,
                 "What to tune for (default: the machine that measures)")
      ->expected(1);
  add_import_options(app, command->options);
  add_pass_options(app, command->options);
  add_measuring_options(app, command->measuring);
  app.add_option("--plot", command->plot, "Draw the gain over time")->type_name("FILE.svg");
  app.add_flag("--json", command->json, "Print JSON");
  app.callback([command] { tune_model(*command); });
}

void refuse_unused_options(const CompileCommand& command) {
  if (command.emit == "artifact") {
    if (command.name || !command.pools.empty() || !command.constant_pools.empty())
      throw CLI::ValidationError("--name, --pool and --constant-pool are for --emit shared, static or c");
  } else if (!command.weights.empty()) {
    throw CLI::ValidationError("only an artifact can leave its weights out");
  }
  const Measuring& measuring = command.measuring;
  const bool names_a_way = measuring.remote.address || !measuring.fleet.empty() ||
                           !measuring.inputs.empty() || !measuring.sizes.empty() || measuring.threads != 0;
  if (names_a_way && !tune::needs_measurement(command.options))
    throw CLI::ValidationError(
        "--remote, --fleet, --inputs, --at and --threads are for --partition measured");
}

void add_compile(CLI::App& parent) {
  const auto command = std::make_shared<CompileCommand>();
  driver::CompileOptions& options = command->options;
  CLI::App& app = *parent.add_subcommand("compile", "Compile an ONNX model into an artifact");
  app.add_option("model", command->model, "The ONNX file")->required();
  app.add_option("-o,--output", command->output, "The artifact to write, or the folder for --emit")
      ->required()
      ->type_name("FILE.tly|DIR");
  add_emit_options(app, *command);
  auto* target =
      add_repeated(app, "--target", "What to compile for; each adds variants (default: cpu, this machine's)",
                   [&options](const Strings& targets) { options.targets = targets; });
  add_import_options(app, options);
  add_pass_options(app, options);
  app.add_option_function<std::string>(
         "--db", [&options](const std::string& path) { options.db = path; },
         "Use the winners among these records of `tune`, and keep a partition's times there")
      ->type_name("FILE.jsonl");
  app.add_option_function<std::string>(
         "--partition",
         [&options](const std::string& name) { options.partition.mode = driver::parse_partition(name); },
         "Whether the target's libs take every match, or only where that measures faster (default: "
         "prefer-external)")
      ->check(CLI::IsMember({"prefer-external", "measured"}));
  add_measuring_options(*app.add_option_group("Measuring a partition"), command->measuring);
  auto* weights =
      app.add_option("--weights", command->weights, "Write the large weights to this file, not the artifact")
          ->type_name("FILE");
  app.add_option("--weights-limit", options.weights_limit,
                 "From how many bytes a weight is large (default: 1024)")
      ->transform(as_bytes())
      ->type_name("BYTES")
      ->needs(weights);
  app.add_option("--report", command->report, "Write the passes' times and the kernels' schedules")
      ->type_name("FILE.json");
  app.add_option_function<std::string>(
         "--dump", [&options](const std::string& path) { options.dump = path; },
         "Write the IR after each pass, and the assembly")
      ->type_name("DIR");
  app.add_flag("-q,--quiet", command->quiet, "Print nothing but errors");
  app.callback([command, target] {
    refuse_unused_options(*command);
    if (target->empty())
      command->options.targets = {command->emit == "c" ? "c" : tune::target_of(setup_of(command->measuring))};
    compile(*command);
  });
}

void add_check(CLI::App& parent) {
  const auto command = std::make_shared<CheckCommand>();
  CLI::App& app = *parent.add_subcommand("check", "List everything that keeps a model from compiling");
  app.add_option("model", command->model, "The ONNX file")->required();
  add_import_options(app, command->options);
  app.callback([command] { check(*command); });
}

void add_quantize(CLI::App& parent) {
  const auto command = std::make_shared<QuantizeCommand>();
  quantize::Options& options = command->options;
  CLI::App& app = *parent.add_subcommand("quantize", "Quantise a float32 ONNX model to int8");
  app.add_option("model", command->model, "The ONNX file")->required();
  app.add_option("--calibration", command->calibration, "Samples of each input, along the first axis")
      ->required()
      ->type_name("FILE.npz");
  app.add_option("-o,--output", command->output, "The model to write")->required()->type_name("FILE.onnx");
  app.add_option_function<std::string>(
         "--scales", [&options](const std::string& name) { options.scales = quantize::parse_scales(name); },
         "Which scales the tensors get (default: per-channel)")
      ->check(CLI::IsMember({"per-channel", "per-tensor", "power-of-two"}));
  add_list(app, "--keep-float", "Leave these layers as they are", options.keep_float);
  app.callback([command] { quantize_model(*command); });
}

void add_verify(CLI::App& parent) {
  const auto command = std::make_shared<VerifyCommand>();
  CLI::App& app =
      *parent.add_subcommand("verify", "Compare an artifact with an unoptimised run of its model");
  app.add_option("artifact", command->load.artifact, "The .tly file")->required();
  app.add_option("model", command->model, "The ONNX file")->required();
  add_input_options(app, command->inputs, command->dims);
  app.add_option_function<double>(
         "--tolerance", [&tolerance = command->tolerance](double value) { tolerance = value; },
         "The largest relative error of an output of floats (default: 1e-4 for float32)")
      ->check(CLI::NonNegativeNumber);
  add_load_options(app, command->load);
  app.callback([command] { verify(*command); });
}

void add_inspect(CLI::App& parent) {
  const auto command = std::make_shared<InspectCommand>();
  CLI::App& app = *parent.add_subcommand("inspect", "Describe an artifact without running it");
  app.add_option("artifact", command->artifact, "The .tly file")->required();
  app.add_flag("--json", command->json, "Print JSON");
  app.add_flag("--plan", command->plan, "Include the plan's bytecode");
  app.add_flag("--instructions", command->instructions, "Disassemble the kernels that run on VTA");
  app.add_flag("--verify-weights", command->verify_weights, "Check the weights' checksums too");
  app.callback([command] { inspect(*command); });
}

void add_target(CLI::App& parent) {
  const auto command = std::make_shared<TargetCommand>();
  CLI::App& app = *parent.add_subcommand("target", "List the kinds and tags of targets, or explain one");
  auto* spelling = app.add_option_function<std::string>(
      "target", [&chosen = command->spelling](const std::string& text) { chosen = text; },
      "As for compile --target");
  app.add_flag("--json", command->json, "Print JSON");
  add_remote_options(app, command->remote)->excludes(spelling);
  app.callback([command] { explain_target(*command); });
}

void add_commands(CLI::App& app) {
  add_compile(app);
  add_check(app);
  add_quantize(app);
  add_tune(app);
  add_runner_commands(app);
  add_verify(app);
  add_inspect(app);
  add_target(app);
  add_doctor(app, gpu::find_compiler);
}

}  // namespace
}  // namespace tilery::cli

int main(int argc, char** argv) {
  using namespace tilery::cli;
  return run_command_line(argc, argv, {"tilery", "Compiles ONNX models to native code.", add_commands});
}
