#include "support/progress_bar.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "support/text.h"

namespace tilery {
namespace {

constexpr size_t kBarWidth = 30;
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar() {
  winsize window{};
  if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0) columns_ = window.ws_col > 0 ? window.ws_col : 80;
}

ProgressBar::~ProgressBar() { erase(); }

void ProgressBar::erase() {
  if (!line_.empty()) std::fputs(kEraseLine, stderr);
  line_.clear();
}

void ProgressBar::show(std::string_view step, double done) {
  if (columns_ == 0) return;
  done = std::clamp(done, 0.0, 1.0);
  const std::string filled(static_cast<size_t>(done * kBarWidth), '#');
  // A line that wrapped could not be erased.
  std::string line = fmt::format("[{:.<{}}] {:3.0f}% {}", filled, kBarWidth, done * 100, printable(step))
                         .substr(0, columns_ - 1);
  if (line == line_) return;
  line_ = std::move(line);
  std::fputs((kEraseLine + line_).c_str(), stderr);
}

}  // namespace tilery
