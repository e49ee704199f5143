#include "tune/workbench.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "runtime/rpc/process.h"
#include "runtime/timing.h"
#include "support/backtrace.h"
#include "support/temporary_folder.h"
#include "tune/measure.h"

namespace tilery::tune {
namespace {

using namespace runtime::rpc;

constexpr Seconds kPollInterval{0.02};
constexpr Seconds kTimeToDie{2};
constexpr double kLeastPatience = 30;
constexpr double kPatienceInBuilds = 10;

// Runs `body` in a copy of this process, which keeps `output` open, and throws what it throws.
void run_in_child(const std::function<void()>& body, const File& output, double timeout, const Poll& poll) {
  File answer = File::in_memory("answer");
  const File last_words = File::in_memory("backtrace");
  // What a killed child leaves there is removed here.
  const TemporaryFolder folder;
  std::unique_lock lock(fork_mutex());
  Process child = Process::fork(SIGKILL, [&] {
    close_descriptors_but({output.descriptor(), answer.descriptor(), last_words.descriptor()});
    const rlimit no_core_file{};
    setrlimit(RLIMIT_CORE, &no_core_file);
    setenv("TMPDIR", folder.path().c_str(), 1);
    std::signal(SIGINT, SIG_IGN);
    write_backtrace_on_crash(last_words.descriptor());
    try {
      body();
      answer.write(bytes_of("+"));
    } catch (const Error& error) {
      answer.write(bytes_of("-" + pack_error(error)));
    } catch (const std::exception& error) {
      answer.write(bytes_of("-" + pack_error(internal_error("{}", error.what()))));
    }
  });
  lock.unlock();

  const double deadline = runtime::wall_clock().now() + timeout;
  while (!child.ends_within(kPollInterval)) {
    if (poll) poll();
    if (runtime::wall_clock().now() < deadline) continue;
    child.signal(SIGABRT);
    child.ends_within(kTimeToDie);
    throw Error(ErrorKind::Internal, fmt::format("compiling took longer than {:.0f} s", timeout),
                last_words.contents());
  }
  const std::string text = answer.contents();
  if (text.empty()) throw Error(ErrorKind::Internal, "the compiler " + child.ending(), last_words.contents());
  if (text[0] == '-') throw error_from(text.substr(1));
}

}  // namespace

std::mutex& fork_mutex() {
  static std::mutex mutex;
  return mutex;
}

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
