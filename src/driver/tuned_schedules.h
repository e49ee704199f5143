#pragma once

#include "driver/kernel_set.h"
#include "records/database.h"

namespace tilery::driver {

// The winners of a tuning database, as compiling uses them.
class TunedSchedules {
 public:
  TunedSchedules(const std::filesystem::path& path, const std::vector<target::System>& systems);

  // Nothing if the kernel has no winner, or one that does not replay.
  std::optional<loop::Trace> find(const Kernel& kernel);

  // Once every kernel has been looked up.
  std::vector<std::string> warnings(bool expects_match) const;

 private:
  std::string name_;
  records::Database database_;
  std::vector<std::string> warnings_;
  bool has_matched_ = false;
};

// The keys under which the kernels of these systems have records.
std::vector<std::string> target_keys(const std::vector<target::System>& systems);
std::string target_key(const Kernel& kernel);

}  // namespace tilery::driver
