#pragma once

#include <memory>
#include <vector>

#include "runtime/gpu/gpu.h"

namespace tilery::runtime {

// Launches grids on a stream, and replays from recordings those that are the same in run after run.
//
// It holds launches back until `flush`, and compares each with the one at its position in the previous run.
// So a caller whose tensors move costs only the launches that touch them: those between are still replayed.
class LaunchQueue {
 public:
  explicit LaunchQueue(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}

  // Without `may_replay`, each launch of the run goes to the stream at once.
  void start_run(bool may_replay);
  void launch(const LoadedCode& code, size_t grid, int64_t blocks, std::span<void* const> buffers,
              std::span<const int64_t> scalars);
  // Gives the stream, once it has every launch so far.
  Stream& flush();
  // For when memory that launches have used is freed. The stream must be idle.
  void forget_recordings();

 private:
  struct Entry {
    const LoadedCode* code = nullptr;
    size_t grid = 0;
    int64_t blocks = 0;
    std::vector<void*> buffers;
    std::vector<int64_t> scalars;
    int64_t age = 0;  // runs since it last changed
    // Of this entry and the next few.
    std::unique_ptr<Recording> recording;
    size_t recorded = 0;
  };

  // Returns the position after the launches that it gave to the stream.
  size_t submit(size_t first, size_t end);
  void launch_each(size_t first, size_t end);

  std::unique_ptr<Stream> stream_;
  std::vector<Entry> entries_;
  size_t submitted_ = 0;
  size_t held_ = 0;  // the end of this run's entries
  bool holds_back_ = false;
  bool can_record_ = true;
  // The age at which a launch is recorded. It grows whenever recording proves to have been premature.
  int64_t patience_ = 1;
  bool has_lost_recording_ = false;
};

}  // namespace tilery::runtime
