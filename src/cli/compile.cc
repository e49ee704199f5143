#include <algorithm>
#include <chrono>
#include <iostream>
#include <optional>

#include "cli/commands.h"
#include "support/error.h"
#include "support/progress_bar.h"
#include "support/text.h"

namespace tilery::cli {
namespace {

void refuse_overwriting(const CompileCommand& command, const std::string& output) {
  std::error_code missing;
  if (std::filesystem::equivalent(command.model, output, missing))
    throw invalid_input("writing '{}' would replace the model", output);
  if (std::filesystem::equivalent(command.options.database, output, missing))
    throw invalid_input("writing '{}' would replace the tuning records", output);
}

driver::Report compile_with_progress(const CompileCommand& command, File& output, File* weights) {
  ProgressBar bar;
  driver::CompileOptions options = command.options;
  options.weights_file = weights;
  if (!command.quiet) options.progress = [&bar](std::string_view step, double done) { bar.show(step, done); };
  return driver::compile(std::filesystem::path(command.model), options, output);
}

}  // namespace

void compile(const CompileCommand& command) {
  const auto start = std::chrono::steady_clock::now();
  refuse_overwriting(command, command.output);
  refuse_overwriting(command, command.report);
  refuse_overwriting(command, command.weights);
  if (!command.weights.empty() &&
      std::filesystem::weakly_canonical(std::filesystem::absolute(command.weights)) ==
          std::filesystem::weakly_canonical(std::filesystem::absolute(command.output))) {
    throw invalid_input("the weights and the artifact need different files");
  }
  // Opened first, so that a bad path fails before the work is done.
  AtomicFile artifact(command.output);
  std::optional<AtomicFile> report_file, weights;
  if (!command.weights.empty()) weights.emplace(command.weights);
  if (!command.report.empty()) report_file.emplace(command.report);

  const driver::Report report =
      compile_with_progress(command, artifact.file(), weights ? &weights->file() : nullptr);
  if (report_file) {
    report_file->file().write(bytes_of(to_json(report)));
    report_file->commit();
  }
  if (weights) weights->commit();
  artifact.commit();

  for (const std::string& warning : report.warnings)
    std::cerr << "tilery: warning: " << printable(warning) << '\n';
  if (command.quiet) return;
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cerr << fmt::format("Compiled {} in {:.1f} s: {} kernels, {} of weights, {} arena\n",
                           printable(command.output), elapsed.count(), report.kernels.size(),
                           size_text(report.weight_bytes), size_text(report.arena_bytes));
  const auto is_inner = [](const driver::CopyReport& copy) {
    return copy.from != "caller" && copy.to != "caller";
  };
  if (const auto copies = std::ranges::count_if(report.copies, is_inner); copies > 0)
    std::cerr << fmt::format("It makes {} cop{} between devices; --report lists them\n", copies,
                             copies == 1 ? "y" : "ies");
  for (const auto& [name, needs] : report.variants)
    std::cerr << fmt::format("The code for {} needs {}\n", printable(name), requirements_text(needs));
}

}  // namespace tilery::cli
