#include "cli/tune.h"

#include <unistd.h>

#include <csignal>
#include <iostream>

#include "cli/measuring.h"
#include "support/progress_bar.h"
#include "support/text.h"
#include "tune/measure.h"

namespace tilery::cli {
namespace {

volatile std::sig_atomic_t stop_signal = 0;

struct Interrupted : std::exception {};

// A second signal ends the process at once.
void stop_on_signals() {
  struct sigaction action{};
  action.sa_handler = [](int number) { stop_signal = number; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int number : {SIGINT, SIGTERM}) sigaction(number, &action, nullptr);
}

[[noreturn]] void hand_over_to_python(const TuneCommand& command) {
  const tune::SearchOptions& search = command.search;
  driver::CompileOptions options = command.options;
  options.db = search.db;
  const std::vector<std::string> words =
      fleet_command(command.model, options, command.measuring,
                    {{"budget", search.budget},
                     {"trials", search.trials.value_or(0)},
                     {"first_valid", search.first_valid},
                     {"search", search.search == tune::Search::Guided ? "guided" : "random"},
                     {"seed", search.seed},
                     {"timeout", search.timeout.value_or(0)},
                     {"plot", command.plot},
                     {"json", command.json}});
  std::vector<char*> arguments;
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  throw unsupported("--fleet needs Python with the packages tilery and distributed, and cannot run '{}': {}",
                    words[0], last_system_error());
}

}  // namespace

void tune_model(const TuneCommand& command) {
  const double start = runtime::wall_clock().now();
  std::optional<AtomicFile> plot;
  for (const std::filesystem::path kept : {command.model, command.search.db.native()}) {
    if (!command.plot.empty() &&
        weakly_canonical(absolute(kept)) == weakly_canonical(std::filesystem::absolute(command.plot)))
      throw invalid_input("writing the plot would replace '{}'", kept.native());
  }
  if (!command.measuring.fleet.empty()) hand_over_to_python(command);
  if (!command.plot.empty()) plot.emplace(command.plot);
  const tune::Setup setup = setup_of(command.measuring);
  driver::CompileOptions options = command.options;
  if (options.targets.empty()) options.targets = {target_of(setup)};
  const tune::Workbench bench(std::filesystem::path(command.model), options);
  check_sizes(bench.by_default()->manifest().entries.front(), setup);

  ProgressBar bar;
  tune::Summary summary;
  tune::SearchOptions search = command.search;
  search.spent = runtime::wall_clock().now() - start;
  search.on_progress = [&](const tune::Summary& so_far) {
    if (so_far.history.size() != summary.history.size()) summary = so_far;
    bar.show(progress_text(so_far), so_far.seconds / so_far.budget);
  };
  search.on_message = [&](std::string_view message) {
    bar.erase();
    std::cerr << "tilery: " << printable(message) << '\n';
  };
  search.poll = [] {
    if (stop_signal != 0) throw Interrupted();
  };
  stop_on_signals();
  try {
    tune::LocalMeasurer measurer(bench, setup);
    summary = tune::tune(bench, measurer, search);
  } catch (const Interrupted&) {
    search.on_message("interrupted; every finished record is saved, and the same command resumes");
  }
  bar.erase();
  if (plot) {
    plot->file().write(bytes_of(to_svg(summary)));
    plot->commit();
  }
  if (stop_signal != 0) std::raise(stop_signal);
  std::cout << (command.json ? to_json(summary) : to_table(summary));
}

}  // namespace tilery::cli
