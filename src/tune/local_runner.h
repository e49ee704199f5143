#pragma once

#include <string>

namespace tilery::tune {

// A remote that starts the `tilery-runner` which was installed with this compiler. GPUs are measured there,
// since their drivers do not work in a forked copy of a process.
std::string local_runner(double timeout);

}  // namespace tilery::tune
