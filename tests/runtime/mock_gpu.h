#pragma once

#include <map>
#include <utility>

#include "runtime/gpu/gpu.h"

namespace tilery::runtime {

// A GPU of the kind "cuda" with the grids "add" and "gather". It runs work as late as it may, stores every
// bit inverted, and fails the test if work touches memory that is not allocated.
class MockGpu final : public Gpu {
 public:
  struct Counts {
    int launches = 0;  // other than from recordings
    int uploads = 0;
    int downloads = 0;
    int copies = 0;
    int recordings = 0;
    int replays = 0;
    int host_allocations = 0;
  };

  static constexpr double kSecondsPerLaunch = 0.25;

  explicit MockGpu(int32_t index = 0) : Gpu({"cuda", 2, index}) {}

  // What has happened since the last call.
  Counts take_counts() { return std::exchange(counts_, {}); }
  bool is_idle() const { return unfinished_ == 0; }

  const GpuProperties& properties() const override { return properties_; }
  std::span<const std::string_view> scopes() const override;
  std::shared_ptr<std::byte> allocate(size_t bytes, std::string_view scope) const override;
  void upload(std::byte* to, const std::byte* host, size_t bytes) const override;
  void download(std::byte* host, const std::byte* from, size_t bytes) const override;
  void copy(std::byte* to, const std::byte* from, size_t bytes) const override;
  void synchronize() const override {}
  std::unique_ptr<Stream> new_stream() const override;

  size_t largest_allocation = SIZE_MAX;
  bool can_record = true;

 private:
  class MockStream;

  std::unique_ptr<LoadedCode> load_checked(const GpuCode& code) const override;
  bool holds(const void* address, size_t bytes) const;
  void run_grid(const std::string& name, const std::vector<void*>& buffers,
                const std::vector<int64_t>& scalars) const;

  GpuProperties properties_{
      .name = "mock", .threads_per_block = 256, .multiprocessors = 1, .memory_bytes = 1 << 20};
  mutable Counts counts_;
  mutable int unfinished_ = 0;
  mutable std::map<const std::byte*, size_t, std::greater<>> allocations_;
};

}  // namespace tilery::runtime
