// Switches for the whole process, and a way to watch what runs.
#pragma once

#include <atomic>
#include <functional>
#include <span>

#include "runtime/vta/counters.h"
#include "runtime/vta/isa.h"

namespace tilery::runtime::vta {

enum class DebugFlag : uint8_t {
  DumpInstructions = 2,  // to standard error, at each launch
  DumpMicroOps = 4,
  SkipReadBarrier = 8,
  SkipWriteBarrier = 16,
  ForceSerial = 32,
};

// A sum of those. It starts as TILERY_VTA_DEBUG.
std::atomic<uint32_t>& debug_flags();
inline bool is_set(DebugFlag flag) { return (debug_flags() & static_cast<uint32_t>(flag)) != 0; }

// Zero if it is not set. Throws InvalidInput if it is not a number of 32 bits.
uint32_t number_in_environment(const char* variable);

// While it lives, it is told of each run that this thread completes.
class Watcher {
 public:
  using Callback = std::function<void(std::span<const Instruction>, const Config&, const Counters&)>;

  explicit Watcher(Callback callback);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

  static void tell_all(std::span<const Instruction> instructions, const Config& config,
                       const Counters& counters);

 private:
  Callback callback_;
  const Watcher* outer_;
};

}  // namespace tilery::runtime::vta
