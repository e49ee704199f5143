#include "support/backtrace.h"

#include <execinfo.h>
#include <sys/resource.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <memory>

namespace tilery {
namespace {

constexpr int kMostFrames = 48;

int crash_descriptor = -1;

void on_crash(int number) {
  std::array<void*, kMostFrames> frames{};
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), kMostFrames), crash_descriptor);
  raise(number);
}

}  // namespace

std::string current_backtrace() {
  std::array<void*, kMostFrames> frames{};
  const int count = backtrace(frames.data(), kMostFrames);
  const std::unique_ptr<char*, void (*)(void*)> names(backtrace_symbols(frames.data(), count), std::free);
  std::string text;
  for (int i = 1; names && i < count; ++i) text.append(names.get()[i]).push_back('\n');
  return text;
}

void write_backtrace_on_crash(int descriptor) {
  // The first call loads the unwinder, which a signal handler could not do.
  current_backtrace();
  crash_descriptor = descriptor;
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  struct sigaction action{};
  action.sa_handler = on_crash;
  action.sa_flags = SA_RESETHAND | SA_NODEFER;
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP})
    sigaction(number, &action, nullptr);
}

}  // namespace tilery
