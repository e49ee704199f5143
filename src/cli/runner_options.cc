// The command line of the commands that need no compiler.
#include "cli/command_line.h"
#include "cli/doctor.h"
#include "cli/options.h"

namespace tilery::cli {
namespace {

void add_run(CLI::App& parent) {
  const auto command = std::make_shared<RunCommand>();
  CLI::App& app = *parent.add_subcommand("run", "Run an artifact once");
  app.add_option("artifact", command->load.artifact, "The .tly file")->required();
  app.add_option("--inputs", command->inputs, "The inputs, by name")->type_name("FILE.npz");
  app.add_option("--outputs", command->outputs, "Where to write the outputs")
      ->required()
      ->type_name("FILE.npz");
  add_load_options(app, command->load);
  app.callback([command] { run(*command); });
}

void add_timing_options(CLI::App& app, runtime::BenchmarkOptions& options) {
  runtime::TimingOptions& timing = options.timing;
  app.add_option("--warmup", timing.warmup, "Untimed calls after the first (default: 3)")
      ->check(CLI::Range(0, 1'000'000));
  const auto set_repeat = [&timing](int64_t count) {
    timing.repeat = count;
    timing.min_total_ms = 0;
  };
  auto* repeat = app.add_option_function<int64_t>("--repeat", set_repeat, "How many results to take")
                     ->check(CLI::Range(1, 10'000'000));
  app.add_option_function<double>(
         "--seconds", [&timing](double seconds) { timing.min_total_ms = 1000 * seconds; },
         "How long to measure (default: 2)")
      ->check(duration_within(0, 86'400))
      ->excludes(repeat);
  app.add_option("--number", timing.number, "Calls that are averaged into one result (default: 1)")
      ->check(CLI::Range(1, 1'000'000'000));
  app.add_option("--min-repeat-ms", timing.min_repeat_ms, "Raise --number until a result takes this long")
      ->check(duration_within(0, 86'400'000));
  auto* cooldown =
      app.add_option("--cooldown-interval-ms", timing.cooldown_interval_ms, "Pause between results")
          ->check(duration_within(0, 86'400'000));
  app.add_option("--repeats-to-cooldown", timing.repeats_to_cooldown, "Results between pauses (default: 1)")
      ->check(CLI::Range(1, 10'000'000))
      ->needs(cooldown);
  app.add_option("--cache-flush-bytes", options.cache_flush_bytes,
                 "Read this much other memory before each call")
      ->transform(as_bytes())
      ->type_name("64MiB");
  app.add_flag("--end-to-end", options.end_to_end, "Time the copies of inputs and outputs too");
}

void add_bench(CLI::App& parent) {
  const auto command = std::make_shared<BenchCommand>();
  CLI::App& app = *parent.add_subcommand("bench", "Measure an artifact's latency");
  app.add_option("artifact", command->load.artifact, "The .tly file")->required();
  add_input_options(app, command->inputs, command->dims);
  add_timing_options(app, command->benchmark);
  app.add_flag("--json", command->json, "Print JSON");
  add_load_options(app, command->load);
  app.callback([command] { bench(*command); });
}

void add_profile(CLI::App& parent) {
  const auto command = std::make_shared<ProfileCommand>();
  constexpr int kMostRuns = runtime::ProfileOptions::kMostRuns;
  CLI::App& app = *parent.add_subcommand("profile", "Show where an artifact's time goes");
  app.add_option("artifact", command->load.artifact, "The .tly file")->required();
  add_input_options(app, command->inputs, command->dims);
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
  app.add_flag_callback(
      "--no-sort", [&table = command->table] { table.sort = false; },
      "Keep the table in the order of the run");
  app.add_flag_callback(
      "--no-aggregate", [&table = command->table] { table.aggregate = false; },
      "Give each call its own row in the table");
  app.add_flag_callback(
      "--no-col-sums", [&table = command->table] { table.col_sums = false; },
      "Leave out the table's row of sums");
  add_load_options(app, command->load);
  app.callback([command] { profile(*command); });
}

void add_serve(CLI::App& parent) {
  const auto command = std::make_shared<ServeCommand>();
  runtime::rpc::Limits& limits = command->limits;
  CLI::App& app = *parent.add_subcommand("serve", "Run models for other machines' --remote");
  auto* stdio =
      app.add_flag("--stdio", command->stdio, "Serve one client on standard input and output, not TCP");
  app.add_option("--host", command->address.host, "The address to listen on (default: 127.0.0.1)")
      ->excludes(stdio);
  app.add_option("--port", command->address.port, "The port; 0 takes a free one (default: 9090)")
      ->check(CLI::Range(0, UINT16_MAX))
      ->excludes(stdio);
  app.add_option("--key-file", command->key_file, "The key that clients need (default: $TILERY_KEY)")
      ->type_name("FILE")
      ->excludes(stdio);
  const auto add_seconds = [&](const std::string& flag, runtime::rpc::Seconds& limit,
                               const std::string& help) {
    app.add_option_function<double>(
           flag, [&limit](double seconds) { limit = runtime::rpc::Seconds(seconds); },
           fmt::format("{} (default: {:g})", help, limit.count()))
        ->transform(as_seconds())
        ->check(duration_within(0.1, 1e9));
  };
  add_seconds("--timeout", limits.request, "Seconds that one request may take");
  add_seconds("--idle-timeout", limits.idle, "Seconds for which a client may be silent");
  app.add_option("--max-size", limits.bytes,
                 "The most for a message, and for a client's files (default: 4GiB)")
      ->transform(as_bytes())
      ->check(CLI::Range(int64_t{1024}, INT64_MAX).description(""))
      ->type_name("4GiB");
  app.callback([command] { serve(*command); });
}

}  // namespace

void add_doctor(CLI::App& parent, CompilerFinder find_compiler) {
  const auto json = std::make_shared<bool>();
  CLI::App& app = *parent.add_subcommand("doctor", "List this machine's devices, and how to get the rest");
  app.add_flag("--json", *json, "Print JSON");
  app.callback([find_compiler, json] { doctor(find_compiler, *json); });
}

void add_runner_commands(CLI::App& app) {
  add_run(app);
  add_bench(app);
  add_profile(app);
  add_serve(app);
}

}  // namespace tilery::cli
