#include "runtime/gpu/launch_queue.h"

#include <algorithm>
#include <utility>

namespace tilery::runtime {
namespace {

// One launch gains nothing from a recording.
constexpr size_t kFewestRecorded = 2;
constexpr int64_t kMostPatience = 256;

}  // namespace

void LaunchQueue::start_run(bool may_replay) {
  holds_back_ = may_replay && can_record_;
  submitted_ = held_ = 0;
  if (std::exchange(has_lost_recording_, false)) patience_ = std::min(2 * patience_, kMostPatience);
}

void LaunchQueue::launch(const LoadedCode& code, size_t grid, int64_t blocks, std::span<void* const> buffers,
                         std::span<const int64_t> scalars) {
  if (!holds_back_) return stream_->launch(code, grid, blocks, buffers, scalars);
  if (held_ == entries_.size()) entries_.emplace_back();
  Entry& entry = entries_[held_++];
  if (entry.code == &code && entry.grid == grid && entry.blocks == blocks &&
      std::ranges::equal(entry.buffers, buffers) && std::ranges::equal(entry.scalars, scalars)) {
    ++entry.age;
    return;
  }
  entry.code = &code;
  entry.grid = grid;
  entry.blocks = blocks;
  entry.buffers.assign(buffers.begin(), buffers.end());
  entry.scalars.assign(scalars.begin(), scalars.end());
  entry.age = 0;
}

Stream& LaunchQueue::flush() {
  // Moved first, so that nothing is launched twice after a failure.
  size_t next = std::exchange(submitted_, held_);
  try {
    while (next < held_) next = submit(next, held_);
  } catch (...) {
    holds_back_ = can_record_ = false;  // the recordings no longer match the entries
    throw;
  }
  return *stream_;
}

size_t LaunchQueue::submit(size_t first, size_t end) {
  Entry& head = entries_[first];
  if (head.recording) {
    const auto is_unchanged = [](const Entry& entry) { return entry.age > 0; };
    if (first + head.recorded <= end &&
        std::ranges::all_of(std::span(entries_).subspan(first, head.recorded), is_unchanged)) {
      head.recording->replay();
      return first + head.recorded;
    }
    head.recording.reset();
    has_lost_recording_ = true;
  }

  size_t last = first;
  while (last < end && entries_[last].age >= patience_ && !entries_[last].recording) ++last;
  if (can_record_ && last - first >= kFewestRecorded) {
    head.recording = stream_->record([&] { launch_each(first, last); });
    head.recorded = last - first;
    can_record_ = head.recording != nullptr;
    if (head.recording) {
      head.recording->replay();
      return last;
    }
  }
  launch_each(first, first + 1);
  return first + 1;
}

void LaunchQueue::launch_each(size_t first, size_t end) {
  for (const Entry& entry : std::span(entries_).subspan(first, end - first))
    stream_->launch(*entry.code, entry.grid, entry.blocks, entry.buffers, entry.scalars);
}

void LaunchQueue::forget_recordings() {
  for (Entry& entry : entries_) entry.recording.reset();
}

}  // namespace tilery::runtime
