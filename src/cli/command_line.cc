#include "cli/command_line.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <csignal>
#include <iostream>

#include "cli/commands.h"
#include "support/error.h"
#include "support/text.h"
#include "support/version.h"

namespace tilery::cli {
namespace {

enum ExitStatus { kSuccess = 0, kBadData = 1, kBadUsage = 2, kUnsupported = 3, kBug = 70 };

using Strings = std::vector<std::string>;

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
  }
  parts.push_back(text);
  return parts;
}

int64_t parse_size(std::string_view text) {
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size() || size < 0)
    throw invalid_input("'{}' is not a size", text);
  return size;
}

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

// An option that may be repeated, and that takes one value each time.
CLI::Option* add_repeated(CLI::App& app, const std::string& flag, const std::string& help,
                          const std::function<void(const Strings&)>& store) {
  return app.add_option_function<Strings>(flag, store, help)->allow_extra_args(false);
}

// A repeated NAME=VALUE. The name may itself hold '='.
template <class Value>
CLI::Option* add_bindings(CLI::App& app, const std::string& flag, const std::string& help,
                          std::map<std::string, Value>& bindings, Value (*parse)(std::string_view)) {
  return add_repeated(app, flag, help, [&bindings, flag, parse](const Strings& texts) {
    for (const std::string& text : texts) {
      try {
        const size_t sign = text.rfind('=');
        if (sign == std::string::npos) throw invalid_input("expected NAME=VALUE");
        if (!bindings.emplace(text.substr(0, sign), parse(text.substr(sign + 1))).second)
          throw invalid_input("the name is given twice");
      } catch (const Error& error) {
        throw CLI::ValidationError(fmt::format("{} {}", flag, printable(text)), error.what());
      }
    }
  });
}

void add_load_options(CLI::App& app, runtime::LoadOptions& options) {
  app.add_option("--threads", options.threads, "Threads to use (default: one for each core)")
      ->check(CLI::Range(1, runtime::ThreadPool::kMaxThreads));
  app.add_option_function<std::string>(
         "--weights", [&options](const std::string& path) { options.weights.file = path; },
         "The weights file, if the artifact was compiled with one")
      ->type_name("FILE");
  app.add_option("--device", options.device, "Where to run (default: the artifact's device)");
  app.add_flag_callback("--no-spin", [&options] { options.spin = false; }, "Let idle threads sleep at once");
}

void add_import_options(CLI::App& app, driver::CompileOptions& options) {
  add_bindings(app, "--shape", "Fix an input's shape", options.shapes, parse_shape)
      ->type_name("NAME=1,3,224,224");
  add_bindings(app, "--dim", "Fix a symbolic dimension, or give its range", options.dims, parse_range)
      ->type_name("NAME=N|LO..HI");
  add_repeated(app, "--output-names", "Compute these tensors instead of the model's outputs",
               [&options](const Strings& lists) {
                 for (const std::string& list : lists) {
                   for (const std::string_view name : split(list, ","))
                     options.output_names.emplace_back(name);
                 }
               })
      ->type_name("A,B");
}

void add_compile(CLI::App& parent, const Compiler& compiler) {
  const auto command = std::make_shared<CompileCommand>();
  driver::CompileOptions& options = command->options;
  CLI::App& app = *parent.add_subcommand("compile", "Compile an ONNX model into an artifact");
  app.add_option("model", command->model, "The ONNX file")->required();
  app.add_option("-o,--output", command->output, "The artifact to write")->required()->type_name("FILE.tly");
  add_repeated(app, "--target", "What to compile for (default: cpu, this machine's)",
               [&options](const Strings& targets) {
                 if (targets.size() > 1) throw unsupported("an artifact can have only one --target");
                 options.target = targets.front();
               });
  add_import_options(app, options);
  app.add_flag_callback(
      "--no-winograd", [&options] { options.winograd = false; },
      "Compute every convolution directly, so that a NaN spreads no further than its windows");
  auto* weights =
      app.add_option("--weights", command->weights, "Write the large weights to this file, not the artifact")
          ->type_name("FILE");
  app.add_option("--weights-limit", options.weights_limit,
                 "From how many bytes a weight is large (default: 1024)")
      ->check(CLI::NonNegativeNumber)
      ->needs(weights);
  app.add_option("--report", command->report, "Write the passes' times and the kernels' schedules")
      ->type_name("FILE.json");
  app.add_option_function<std::string>(
         "--dump", [&options](const std::string& path) { options.dump_directory = path; },
         "Write the IR after each pass, and the assembly")
      ->type_name("DIR");
  app.add_flag("-q,--quiet", command->quiet, "Print nothing but errors");
  app.callback([command, compiler] { compiler.compile(*command); });
}

void add_check(CLI::App& parent, const Compiler& compiler) {
  const auto command = std::make_shared<CheckCommand>();
  CLI::App& app = *parent.add_subcommand("check", "List everything that keeps a model from compiling");
  app.add_option("model", command->model, "The ONNX file")->required();
  add_import_options(app, command->options);
  app.callback([command, compiler] { compiler.check(*command); });
}

void add_run(CLI::App& parent) {
  const auto command = std::make_shared<RunCommand>();
  CLI::App& app = *parent.add_subcommand("run", "Run an artifact once");
  app.add_option("artifact", command->artifact, "The .tly file")->required();
  app.add_option("--inputs", command->inputs, "The inputs, by name")->type_name("FILE.npz");
  app.add_option("--outputs", command->outputs, "Where to write the outputs")
      ->required()
      ->type_name("FILE.npz");
  add_load_options(app, command->options);
  app.callback([command] { run(*command); });
}

// CLI::Range lets NaN through.
CLI::Validator duration_up_to(double limit) {
  const auto problem = [limit](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return value >= 0 && value <= limit ? "" : fmt::format("{} is not from 0 to {}", text, limit);
  };
  return {problem, ""};
}

void add_timing_options(CLI::App& app, runtime::BenchmarkOptions& options) {
  runtime::TimingOptions& timing = options.timing;
  app.add_option("--warmup", timing.warmup, "Untimed runs after the first (default: 3)")
      ->check(CLI::Range(0, 1'000'000));
  const auto set_repeat = [&timing](int64_t repeat) {
    timing.repeat = repeat;
    timing.min_total_ms = 0;
  };
  auto* runs = app.add_option_function<int64_t>("--runs,--repeat", set_repeat, "How many results to take")
                   ->check(CLI::Range(1, 10'000'000));
  app.add_option_function<double>(
         "--seconds", [&timing](double seconds) { timing.min_total_ms = 1000 * seconds; },
         "How long to measure (default: 2)")
      ->check(duration_up_to(86'400))
      ->excludes(runs);
  app.add_option("--number", timing.number, "Calls that are averaged into one result (default: 1)")
      ->check(CLI::Range(1, 1'000'000'000));
  app.add_option("--min-repeat-ms", timing.min_repeat_ms, "Raise --number until a result takes this long")
      ->check(duration_up_to(86'400'000));
  auto* cooldown = app.add_option("--cooldown-ms", timing.cooldown_interval_ms, "Pause between results")
                       ->check(duration_up_to(86'400'000));
  app.add_option("--repeats-to-cooldown", timing.repeats_to_cooldown, "Results between pauses (default: 1)")
      ->check(CLI::Range(1, 10'000'000))
      ->needs(cooldown);
  app.add_option("--cache-flush", options.cache_flush_bytes, "Read this much other memory before each call")
      ->transform(CLI::AsSizeValue(true).description(""))
      ->type_name("64MiB");
  app.add_flag("--end-to-end", options.end_to_end, "Time the copies of inputs and outputs too");
}

void add_bench(CLI::App& parent) {
  const auto command = std::make_shared<BenchCommand>();
  CLI::App& app = *parent.add_subcommand("bench", "Measure an artifact's latency");
  app.add_option("artifact", command->artifact, "The .tly file")->required();
  auto* inputs = app.add_option("--inputs", command->inputs, "The inputs (default: seeded random ones)")
                     ->type_name("FILE.npz");
  add_bindings(app, "--dim", "The size of a dimension in the random inputs", command->dims, parse_size)
      ->type_name("NAME=N")
      ->excludes(inputs);
  add_timing_options(app, command->benchmark);
  app.add_flag("--json", command->json, "Print JSON");
  add_load_options(app, command->options);
  app.callback([command] { bench(*command); });
}

void add_profile(CLI::App& parent) {
  const auto command = std::make_shared<ProfileCommand>();
  constexpr int kMostRuns = runtime::ProfileOptions::kMostRuns;
  CLI::App& app = *parent.add_subcommand("profile", "Show where an artifact's time goes");
  app.add_option("artifact", command->artifact, "The .tly file")->required();
  auto* inputs = app.add_option("--inputs", command->inputs, "The inputs (default: seeded random ones)")
                     ->type_name("FILE.npz");
  add_bindings(app, "--dim", "The size of a dimension in the random inputs", command->dims, parse_size)
      ->type_name("NAME=N")
      ->excludes(inputs);
  app.add_option("--warmup", command->profile.warmup, "Untimed runs (default: 3)")
      ->check(CLI::Range(0, kMostRuns));
  auto* runs = app.add_option("--runs", command->profile.runs, "Timed runs (default: 10)")
                   ->check(CLI::Range(1, kMostRuns));
  auto* roofline =
      app.add_flag("--roofline", command->profile.roofline, "Set each call against this machine's peaks");
  app.add_option_function<std::string>(
         "--function", [&function = command->function](const std::string& name) { function = name; },
         "Measure one call of main, or of a kernel")
      ->type_name("NAME")
      ->excludes(runs, roofline);
  app.add_flag("--counters", command->counters, "Read performance counters, through PAPI");
  app.add_option("--events", command->events, "The counters to read")->type_name("A;B");
  app.add_option("--format", command->format, "What to print (default: table)")
      ->check(CLI::IsMember({"table", "csv", "json", "trace", "html"}));
  app.add_flag("!--no-sort", command->table.sort, "Keep the table in the order of the run");
  app.add_flag("!--no-aggregate", command->table.aggregate, "Give each call its own row in the table");
  app.add_flag("!--no-sums", command->table.column_sums, "Leave out the table's row of sums");
  add_load_options(app, command->options);
  app.callback([command] { profile(*command); });
}

void add_verify(CLI::App& parent, const Compiler& compiler) {
  const auto command = std::make_shared<VerifyCommand>();
  CLI::App& app =
      *parent.add_subcommand("verify", "Compare an artifact with an unoptimised run of its model");
  app.add_option("artifact", command->artifact, "The .tly file")->required();
  app.add_option("model", command->model, "The ONNX file")->required();
  auto* inputs = app.add_option("--inputs", command->inputs, "The inputs (default: seeded random ones)")
                     ->type_name("FILE.npz");
  add_bindings(app, "--dim", "The size of a dimension in the random inputs", command->dims, parse_size)
      ->type_name("NAME=N")
      ->excludes(inputs);
  app.add_option_function<double>(
         "--tolerance", [&tolerance = command->tolerance](double value) { tolerance = value; },
         "The largest relative error of an output of floats (default: 1e-4 for float32)")
      ->check(CLI::NonNegativeNumber);
  add_load_options(app, command->options);
  app.callback([command, compiler] { compiler.verify(*command); });
}

void add_inspect(CLI::App& parent) {
  const auto command = std::make_shared<InspectCommand>();
  CLI::App& app = *parent.add_subcommand("inspect", "Describe an artifact without running it");
  app.add_option("artifact", command->artifact, "The .tly file")->required();
  app.add_flag("--json", command->json, "Print JSON");
  app.add_flag("--plan", command->plan, "Include the plan's bytecode");
  app.add_flag("--verify-weights", command->verify_weights, "Check the weights' checksums too");
  app.callback([command] { inspect(*command); });
}

int fail(std::string_view program, ExitStatus status, std::string_view message) {
  std::cerr << program << (status == kBug ? ": internal error (a bug in Tilery): " : ": error: ") << message
            << '\n';
  return status;
}

ExitStatus status_of(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::InvalidModel:
    case ErrorKind::InvalidInput: return kBadData;
    case ErrorKind::Unsupported: return kUnsupported;
    case ErrorKind::Internal: break;
  }
  return kBug;
}

}  // namespace

int run_command_line(int argc, char** argv, const Compiler* compiler) {
  // A closed pipe or a file size limit should be a failed write, not a signal.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);

  const std::string program = compiler ? "tilery" : "tilery-runner";
  CLI::App app(compiler ? "Compiles ONNX models to native code." : "Runs models that Tilery compiled.",
               program);
  app.set_version_flag("--version", fmt::format("{} {}", program, version()));
  app.require_subcommand(0, 1);
  if (compiler) add_compile(app, *compiler);
  if (compiler) add_check(app, *compiler);
  add_run(app);
  add_bench(app);
  add_profile(app);
  if (compiler) add_verify(app, *compiler);
  if (compiler) add_inspect(app);

  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      std::cerr << app.help();
      return kBadUsage;
    }
    return std::cout.flush() ? kSuccess : fail(program, kBadData, "cannot write to standard output");
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return fail(program, kBadUsage, printable(error.what()) + "\nRun with --help for the options.");
  } catch (const Error& error) {
    return fail(program, status_of(error.kind()), error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return fail(program, kBadData, printable(error.what()));
  } catch (const std::bad_alloc&) {
    return fail(program, kUnsupported, "out of memory");
  } catch (const std::exception& error) {
    return fail(program, kBug, printable(error.what()));
  }
}

}  // namespace tilery::cli
