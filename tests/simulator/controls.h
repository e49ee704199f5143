#pragma once

#include <functional>
#include <map>
#include <string>

namespace tilery::simulator {

// What tests see and set in a simulated library. It gives them by the function `simulator_controls`.
struct Controls {
  // Called with the symbol's name at the start of each call. A result other than zero fails the call.
  std::function<int(const std::string&)> interfere;
  std::map<std::string, int> calls;
  std::function<size_t()> count_objects;  // that have been made and not released
  std::function<int()> current_device;    // of this thread; -1 if it has none
  std::string fault;                      // while there is one, every call on a device fails
  int device_count = 2;
};

}  // namespace tilery::simulator
