#include "runtime/vta/debug.h"

#include <charconv>
#include <cstdlib>
#include <utility>

#include "support/error.h"

namespace tilery::runtime::vta {
namespace {

thread_local const Watcher* innermost_watcher = nullptr;

}  // namespace

std::atomic<uint32_t>& debug_flags() {
  static std::atomic<uint32_t> flags = number_in_environment("TILERY_VTA_DEBUG");
  return flags;
}

uint32_t number_in_environment(const char* variable) {
  const char* value = std::getenv(variable);
  if (!value || !*value) return 0;
  const std::string_view text = value;
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end())
    throw invalid_input("{} must be a number from 0 to {}, not '{}'", variable, UINT32_MAX, text);
  return number;
}

Watcher::Watcher(Callback callback)
    : callback_(std::move(callback)), outer_(std::exchange(innermost_watcher, this)) {}

Watcher::~Watcher() { innermost_watcher = outer_; }

void Watcher::tell_all(std::span<const Instruction> instructions, const Config& config,
                       const Counters& counters) {
  for (const Watcher* watcher = innermost_watcher; watcher; watcher = watcher->outer_)
    watcher->callback_(instructions, config, counters);
}

}  // namespace tilery::runtime::vta
