#include "runtime/gpu/gpu.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "runtime/gpu/owner_process.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

using Finder = std::vector<const Gpu*>();

// In the order of kGpuKinds.
constexpr std::array<Finder*, kGpuKinds.size()> kFinders{find_cuda_gpus,   find_rocm_gpus, find_opencl_gpus,
                                                         find_vulkan_gpus, find_sycl_gpus, find_vta_gpus};

// What came of opening one kind's driver.
class Driver {
 public:
  std::span<const Gpu* const> gpus(std::string_view kind, Finder* find) {
    if (!has_failed_) {
      // Before the lock, which a fork may have copied while it was held.
      pid_t owner = 0;
      if (!owner_.compare_exchange_strong(owner, getpid())) OwnerProcess{owner}.check(kind);
      const std::lock_guard lock(mutex_);
      if (!gpus_ && !has_failed_) open(find);
    }
    if (has_failed_) throw Error(*failure_);
    return *gpus_;
  }

 private:
  void open(Finder* find) {
    try {
      gpus_ = find();
    } catch (const Error& error) {
      failure_ = error;
      has_failed_ = true;
    }
  }

  std::atomic<pid_t> owner_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::mutex mutex_;
  std::optional<std::vector<const Gpu*>> gpus_;
  std::optional<Error> failure_;
};

}  // namespace

int32_t Stream::lend(KernelFunction /*function*/, void* const* /*buffers*/, const int64_t* /*dims*/) {
  throw unsupported("only CUDA can call an external function");
}

std::unique_ptr<LoadedCode> Gpu::load(const GpuCode& code) const {
  const GpuProperties& limits = properties();
  const std::string device = fmt::format("{} ({})", name(), limits.name);
  if (code.kind != identity().kind) throw unsupported("code for {} cannot run on {}", code.kind, device);
  for (const std::string& type : code.types) {
    if (std::ranges::find(limits.types, type) == limits.types.end()) {
      throw unsupported("the model computes in {}, which {} lacks", type, device);
    }
  }
  for (const Grid& grid : code.grids) {
    if (grid.threads > limits.threads_per_block) {
      throw unsupported("the grid '{}' needs {} threads in a block, but {} allows {}", grid.name,
                        grid.threads, device, limits.threads_per_block);
    }
    if (grid.shared_bytes > limits.shared_bytes_per_block) {
      throw unsupported("the grid '{}' needs {} bytes of shared memory in a block, but {} has {}", grid.name,
                        grid.shared_bytes, device, limits.shared_bytes_per_block);
    }
  }
  if (code.largest_buffer > limits.largest_buffer) {
    throw unsupported("the model was compiled for buffers of up to {} bytes, but the largest on {} is {}",
                      code.largest_buffer, device, limits.largest_buffer);
  }
  return load_checked(code);
}

std::span<const Gpu* const> gpus_of_kind(std::string_view kind) {
  // Never destroyed: a tensor may be freed by a later exit handler.
  static auto* const drivers = new std::array<Driver, kGpuKinds.size()>;
  const size_t position = std::ranges::find(kGpuKinds, kind) - kGpuKinds.begin();
  if (position == kGpuKinds.size()) {
    throw unsupported("there is no kind of GPU '{}'; the kinds are {}", kind,
                      comma_list(kGpuKinds, std::identity()));
  }
  return (*drivers)[position].gpus(kind, kFinders[position]);
}

}  // namespace tilery::runtime
