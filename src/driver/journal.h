#pragma once

#include <functional>

#include "driver/compile.h"

namespace tilery::driver {

// Where a compilation tells what it does: the progress callback, the report's times, and the dump folder.
class Journal {
 public:
  Journal(const CompileOptions& options, Report& report);

  // Runs and times a phase, which ends when the whole is `done_after` done.
  void phase(std::string_view name, double done_after, const std::function<void()>& run);
  // Runs a phase's jobs on all cores. If some fail, the first of them in order gives the error.
  void parallel_phase(std::string_view name, double done_after, size_t jobs,
                      const std::function<void(size_t)>& run);
  // The same within the current phase.
  void in_parallel(size_t jobs, const std::function<void(size_t)>& run);
  // The phases that follow are one part of the whole, and count from 0 to 1 again.
  void begin_part(double start, double size);
  // How much of the current phase is done, from 0 to 1.
  void advance(double part);
  void record_time(std::string_view pass, double seconds);

  bool dumps() const { return !options_.dump.empty(); }
  // Any thread may call this.
  void dump(const std::filesystem::path& name, std::string_view text) const;

 private:
  const CompileOptions& options_;
  Report& report_;
  std::string phase_;
  double part_start_ = 0;
  double part_size_ = 1;
  double phase_start_ = 0;
  double phase_end_ = 0;
};

}  // namespace tilery::driver
