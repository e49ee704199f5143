#pragma once

#include <mutex>

#include "support/file.h"
#include "tune/job.h"

namespace tilery::tune {

// Held while compiling in this process and while copying it, so that no copy starts with a lock that is
// taken.
std::mutex& fork_mutex();

// Runs `body` in a copy of this process, which keeps `output` open, and throws what it throws.
void run_in_child(const std::function<void()>& body, const File& output, double timeout, const Poll& poll);

}  // namespace tilery::tune
