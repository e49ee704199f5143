#include "runtime/machine.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "runtime/cpu_count.h"
#include "runtime/cpu_features.h"

namespace tilery::runtime {

Machine this_machine() {
  const auto cache_bytes = [](int name) { return std::max<int64_t>(sysconf(name), 0); };
  return {host_instruction_set(), usable_cpu_count(), cache_bytes(_SC_LEVEL1_DCACHE_SIZE),
          cache_bytes(_SC_LEVEL2_CACHE_SIZE)};
}

// getrusage would count what the parent had at the fork.
std::optional<uint64_t> peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    uint64_t kibibytes = 0;
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

}  // namespace tilery::runtime
