#pragma once

#include <unistd.h>

#include <string_view>

#include "support/error.h"

namespace tilery::runtime {

// The process that opened a driver. A forked child has the driver's memory but none of its threads, so a call
// there would wait for ever.
struct OwnerProcess {
  pid_t id = getpid();

  bool is_this() const { return id == getpid(); }
  void check(std::string_view kind) const {
    if (is_this()) return;
    throw unsupported(
        "the {} driver was opened before this process was forked, and does not work in a child; fork first, "
        "or "
        "start a new process (in Python, multiprocessing's 'spawn')",
        kind);
  }
};

}  // namespace tilery::runtime
