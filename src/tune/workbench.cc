#include "tune/workbench.h"

#include <algorithm>

#include "runtime/timing.h"
#include "tune/child.h"
#include "tune/measure.h"

namespace tilery::tune {
namespace {

constexpr double kLeastPatience = 30;
constexpr double kPatienceInBuilds = 10;

}  // namespace

Workbench::Workbench(const driver::ModelSource& source, driver::CompileOptions options)
    : target_spelling_(options.targets.empty() ? "cpu" : options.targets.front()) {
  const std::scoped_lock lock(fork_mutex());
  const double start = runtime::wall_clock().now();
  options.progress = {};
  model_.emplace(source, std::move(options));
  if (systems().size() != 1)
    throw invalid_input("tuning takes one target at a time, and this gives {} variants", systems().size());
  kernels_.emplace("kernels", systems().front(), driver::KernelPolicy());
  model_->define_kernels(*kernels_);
  File artifact = File::in_memory("tilery-artifact");
  write({}, artifact);
  by_default_ = std::make_shared<runtime::Artifact>(artifact);
  seconds_to_build_ = runtime::wall_clock().now() - start;
}

void Workbench::write(const std::vector<Assignment>& variant, File& artifact) const {
  const auto assigned = [&](const driver::Kernel& kernel) -> std::optional<loop::Trace> {
    const auto found = std::ranges::find(variant, kernel.reference.name, &Assignment::kernel);
    return found == variant.end() ? std::nullopt : std::optional(loop::parse_lines(found->steps));
  };
  model_->write(artifact, {.tuned = assigned, .cache = &cache_});
}

std::vector<File> Workbench::build(const Job& job, const Poll& poll) const {
  std::vector<File> artifacts;
  for (const std::vector<Assignment>& variant : job.variants)
    artifacts.push_back(build_variant(variant, poll));
  return artifacts;
}

Outcome Workbench::measure(const Job& job, std::span<const File> artifacts, const Setup& setup,
                           const Poll& poll) const {
  return tune::measure({by_default_, artifacts, !systems().front().gpus.empty()}, job, setup, poll);
}

File Workbench::build_variant(const std::vector<Assignment>& variant, const Poll& poll) const {
  File artifact = File::in_memory("tilery-artifact");
  run_in_child([&] { write(variant, artifact); }, artifact,
               kLeastPatience + kPatienceInBuilds * seconds_to_build_, poll);
  return artifact;
}

}  // namespace tilery::tune
