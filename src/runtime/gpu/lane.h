#pragma once

#include <optional>

#include "runtime/gpu/launch_queue.h"

namespace tilery::runtime {

// Memory on a GPU that grows on demand and never shrinks.
struct GpuPool {
  std::shared_ptr<std::byte> memory;
  size_t capacity = 0;
};

// One VM's use of one GPU: its queue of work, and the word in which grids report failed checks.
class Lane {
 public:
  explicit Lane(const Gpu& gpu) : gpu_(gpu), queue_(gpu.new_stream()) {}

  const Gpu& gpu() const { return gpu_; }
  LaunchQueue& queue() { return queue_; }

  // These wait for the work that may use the old memory before they free it. Only `extend` keeps the
  // contents.
  std::byte* reserve(GpuPool& pool, size_t bytes, std::string_view scope);
  void extend(GpuPool& pool, size_t bytes, std::string_view scope);

  // For a grid that is about to be launched.
  std::byte* check_word();
  // The least number that a grid has reported since the last call. It waits only if one could have.
  std::optional<int32_t> take_failed_check();

 private:
  void clear_check_word();
  void release(GpuPool& pool);

  const Gpu& gpu_;
  GpuPool check_word_;
  bool has_unread_checks_ = false;
  LaunchQueue queue_;  // last, so that it is idle before the word is freed
};

}  // namespace tilery::runtime
