#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace tilery::runtime {

// How many threads are worth running: the physical cores that this process may use, within its CPU quota.
int usable_cpu_count();

// The tightest CPU quota, in whole CPUs rounded up, among a process's control groups and their ancestors.
// `membership` is the text of /proc/self/cgroup, and `root` is where the groups are mounted.
std::optional<int> cgroup_cpu_limit(std::string_view membership, const std::filesystem::path& root);

}  // namespace tilery::runtime
