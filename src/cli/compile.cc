#include <algorithm>
#include <chrono>
#include <iostream>
#include <optional>

#include "cli/commands.h"
#include "cli/measuring.h"
#include "driver/emit/emit.h"
#include "support/error.h"
#include "support/progress_bar.h"
#include "support/text.h"

namespace tilery::cli {
namespace {

void refuse_overwriting(const CompileCommand& command, const std::string& output) {
  std::error_code missing;
  if (std::filesystem::equivalent(command.model, output, missing))
    throw invalid_input("writing '{}' would replace the model", output);
  const auto whole = [](const std::filesystem::path& path) { return weakly_canonical(absolute(path)); };
  const std::filesystem::path& database = command.options.db;
  // A measured partition makes its records if there are none.
  if (std::filesystem::equivalent(database, output, missing) ||
      (!database.empty() && !output.empty() && whole(database) == whole(output)))
    throw invalid_input("writing '{}' would replace the tuning records", output);
}

driver::Report write_artifact(const CompileCommand& command, driver::CompileOptions options) {
  if (!command.weights.empty() &&
      std::filesystem::weakly_canonical(std::filesystem::absolute(command.weights)) ==
          std::filesystem::weakly_canonical(std::filesystem::absolute(command.output))) {
    throw invalid_input("the weights and the artifact need different files");
  }
  // Opened first, so that a bad path fails before the work is done.
  AtomicFile artifact(command.output);
  std::optional<AtomicFile> weights;
  if (!command.weights.empty()) options.weights_file = &weights.emplace(command.weights).file();
  options = with_partition(command.model, options, command.measuring);
  driver::Report report = driver::compile(std::filesystem::path(command.model), options, artifact.file());
  if (weights) weights->commit();
  artifact.commit();
  return report;
}

driver::Report write_folder(const CompileCommand& command, const driver::CompileOptions& options) {
  const std::filesystem::path model = command.model;
  driver::StandaloneRequest request{command.name.value_or(driver::symbol_prefix_for(model.stem().string()))};
  for (const auto& [name, limit] : command.pools) request.pools.push_back({name, limit});
  for (const auto& [name, limit] : command.constant_pools) request.constant_pools.push_back({name, limit});
  return emit(model, with_partition(command.model, options, command.measuring),
              driver::parse_emit_kind(command.emit), request, command.output);
}

driver::Report compile_with_progress(const CompileCommand& command) {
  ProgressBar bar;
  driver::CompileOptions options = command.options;
  if (!command.quiet) options.progress = [&bar](std::string_view step, double done) { bar.show(step, done); };
  return command.emit == "artifact" ? write_artifact(command, options) : write_folder(command, options);
}

}  // namespace

void compile(const CompileCommand& command) {
  const auto start = std::chrono::steady_clock::now();
  refuse_overwriting(command, command.output);
  refuse_overwriting(command, command.report);
  refuse_overwriting(command, command.weights);
  std::optional<AtomicFile> report_file;
  if (!command.report.empty()) report_file.emplace(command.report);
  const driver::Report report = compile_with_progress(command);
  if (report_file) {
    report_file->file().write(bytes_of(to_json(report)));
    report_file->commit();
  }
  for (const std::string& warning : report.warnings)
    std::cerr << "tilery: warning: " << printable(warning) << '\n';
  if (command.quiet) return;

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cerr << fmt::format("Compiled {} in {:.1f} s: {} kernel{}, {} of weights, {} arena\n",
                           printable(command.output), elapsed.count(), report.kernels.size(),
                           report.kernels.size() == 1 ? "" : "s", size_text(report.weight_bytes),
                           size_text(report.arena_bytes));
  std::map<std::string, int> regions;
  for (const driver::RegionReport& region : report.partition.regions) ++regions[region.backend];
  if (!regions.empty()) {
    std::cerr << fmt::format("Regions by back end: {}; --report lists them\n",
                             comma_list(regions, [](const auto& count) {
                               return fmt::format("{} {}", count.second, count.first);
                             }));
  }
  const auto is_inner = [](const driver::CopyReport& copy) {
    return copy.from != "caller" && copy.to != "caller";
  };
  if (const auto copies = std::ranges::count_if(report.copies, is_inner); copies > 0)
    std::cerr << fmt::format("It makes {} cop{} between devices; --report lists them\n", copies,
                             copies == 1 ? "y" : "ies");
  if (command.emit == "c") return;
  for (const auto& [name, needs] : report.variants)
    std::cerr << fmt::format("The code for {} needs {}\n", printable(name), requirements_text(needs));
}

}  // namespace tilery::cli
