#include "runtime/cpu_count.h"

#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <fstream>
#include <set>
#include <sstream>
#include <string>

namespace tilery::runtime {
namespace {

namespace fs = std::filesystem;

// Empty if the file cannot be read.
std::string system_file(const fs::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Hyper-threads share their core's vector units, so they count once.
int allowed_core_count() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  std::set<std::string> cores;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const std::string siblings =
        system_file(fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    cores.insert(siblings.empty() ? std::to_string(cpu) : siblings);
  }
  return static_cast<int>(cores.size());
}

// "No limit" is written "max" in version 2 of control groups, and -1 in version 1.
std::optional<int> quota_of(const fs::path& group) {
  std::string text = system_file(group / "cpu.max");
  if (text.empty())
    text = system_file(group / "cpu.cfs_quota_us") + " " + system_file(group / "cpu.cfs_period_us");
  std::istringstream numbers(text);
  long long quota = 0;
  long long period = 0;
  if (!(numbers >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<long long>((quota - 1) / period + 1, INT_MAX));
}

}  // namespace

std::optional<int> cgroup_cpu_limit(std::string_view membership, const fs::path& root) {
  std::optional<int> limit;
  std::istringstream lines{std::string(membership)};
  std::string id, controllers, group;
  while (std::getline(lines, id, ':') && std::getline(lines, controllers, ':') &&
         std::getline(lines, group)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const fs::path mount = controllers.empty() ? root : root / "cpu";
    for (fs::path path = fs::path(group).relative_path();; path = path.parent_path()) {
      if (const auto quota = quota_of(mount / path)) limit = std::min(*quota, limit.value_or(INT_MAX));
      if (path.empty()) break;
    }
  }
  return limit;
}

int usable_cpu_count() {
  const auto limit = cgroup_cpu_limit(system_file("/proc/self/cgroup"), "/sys/fs/cgroup");
  return std::max(1, std::min(allowed_core_count(), limit.value_or(INT_MAX)));
}

}  // namespace tilery::runtime
