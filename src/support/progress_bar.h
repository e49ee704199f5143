#pragma once

#include <string>
#include <string_view>

namespace tilery {

// One line of standard error, redrawn in place and erased at the end. Shown only on a terminal.
class ProgressBar {
 public:
  ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  // `done` runs from 0 to 1.
  void show(std::string_view step, double done);
  // Makes room for a message.
  void erase();

 private:
  size_t columns_ = 0;
  std::string line_;
};

}  // namespace tilery
