#include "driver/journal.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "runtime/cpu_count.h"
#include "support/error.h"

namespace tilery::driver {

Journal::Journal(const CompileOptions& options, Report& report) : options_(options), report_(report) {}

void Journal::phase(std::string_view name, double done_after, const std::function<void()>& run) {
  phase_ = name;
  phase_start_ = std::exchange(phase_end_, part_start_ + part_size_ * done_after);
  advance(0);
  const size_t recorded = report_.passes.size();
  const auto start = std::chrono::steady_clock::now();
  run();
  // A phase that timed its own passes is not counted twice.
  if (report_.passes.size() == recorded) {
    record_time(name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  advance(1);
}

void Journal::parallel_phase(std::string_view name, double done_after, size_t jobs,
                             const std::function<void(size_t)>& run) {
  phase(name, done_after, [&] { in_parallel(jobs, run); });
}

void Journal::in_parallel(size_t jobs, const std::function<void(size_t)>& run) {
  std::vector<std::exception_ptr> errors(jobs);
  std::atomic<size_t> next = 0;
  auto run_next = [&] {
    const size_t job = next++;
    if (job >= jobs) return false;
    try {
      run(job);
    } catch (...) {
      errors[job] = std::current_exception();
      next = jobs;
    }
    return true;
  };
  {
    // If the progress callback cancels, these are told to stop, and joined.
    std::vector<std::jthread> workers;
    for (size_t i = 1; i < std::min<size_t>(jobs, runtime::usable_cpu_count()); ++i) {
      workers.emplace_back([&](const std::stop_token& stop) {
        while (!stop.stop_requested() && run_next()) {
        }
      });
    }
    while (run_next()) advance(static_cast<double>(std::min<size_t>(next, jobs)) / static_cast<double>(jobs));
  }
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

void Journal::begin_part(double start, double size) {
  part_start_ = start;
  part_size_ = size;
}

void Journal::advance(double part) {
  if (options_.progress) options_.progress(phase_, phase_start_ + part * (phase_end_ - phase_start_));
}

void Journal::record_time(std::string_view pass, double seconds) {
  report_.passes.push_back({std::string(pass), seconds});
}

void Journal::dump(const std::filesystem::path& name, std::string_view text) const {
  write_file_and_folders(options_.dump / name, text);
}

}  // namespace tilery::driver
