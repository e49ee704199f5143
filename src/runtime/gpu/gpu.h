// The one interface to every GPU driver. A call that the driver refuses throws an error that names the call.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "runtime/gpu/code.h"
#include "support/kernel_abi.h"

namespace tilery::runtime {

// Every GPU's second scope: the host's memory, which its kernels reach directly.
inline constexpr std::string_view kHostScope = "host";

struct GpuProperties {
  std::string name;
  std::string architecture;        // as in GpuCode
  std::vector<std::string> types;  // as in GpuCode
  int64_t threads_per_block = 0;
  int64_t shared_bytes_per_block = 0;
  int64_t warp_size = 1;
  int64_t multiprocessors = 0;  // zero if the driver does not tell
  int64_t memory_bytes = 0;
  int64_t largest_buffer = 0;  // that a grid can address
};

// GpuCode that is ready to run on one device. Any thread may launch its grids.
class LoadedCode {
 public:
  virtual ~LoadedCode() = default;
};

// Launches that a stream has recorded. It holds addresses and not memory, which may be allocated anew there.
class Recording {
 public:
  virtual ~Recording() = default;
  // Queues them all on that stream.
  virtual void replay() = 0;
};

// A queue of work that runs in order, for one thread at a time. Memory that queued work uses must stay
// allocated until `synchronize`. The destructor waits, and never throws.
class Stream {
 public:
  virtual ~Stream() = default;

  // `grid` is a position in GpuCode::grids, and `blocks` is positive. An empty buffer may be null.
  virtual void launch(const LoadedCode& code, size_t grid, int64_t blocks, std::span<void* const> buffers,
                      std::span<const int64_t> scalars) = 0;
  // Calls a function of the host that queues work itself, with the driver's stream as its context and with
  // this device current. Returns its status. It is never recorded, and only CUDA's streams can.
  virtual int32_t lend(KernelFunction function, void* const* buffers, const int64_t* dims);
  // The host's memory may be reused as soon as either returns.
  virtual void upload(std::byte* to, const std::byte* host, size_t bytes) = 0;
  virtual void download(std::byte* host, const std::byte* from, size_t bytes) = 0;
  // Within the device. The ranges do not overlap.
  virtual void copy(std::byte* to, const std::byte* from, size_t bytes) = 0;
  virtual void synchronize() = 0;

  // Waits for what `enqueue` launches, and returns the seconds that it took by the device's own clock.
  virtual double time(const std::function<void()>& enqueue) = 0;
  // Keeps the launches of `enqueue`, and does not run them. Returns null if the driver cannot, and then
  // nothing has been launched.
  virtual std::unique_ptr<Recording> record(const std::function<void()>& /*enqueue*/) { return nullptr; }
};

// Its addresses allow arithmetic within an allocation, but the host cannot read through them. Allocations
// are aligned to kGpuAlignment.
class Gpu : public Device {
 public:
  virtual const GpuProperties& properties() const = 0;
  virtual std::unique_ptr<Stream> new_stream() const = 0;
  // Waits for the driver's default stream, on which other libraries work on the tensors that they share.
  virtual void await_default_stream() const {}
  // For a call into a library that uses whichever device is the thread's current one.
  virtual void as_current(const std::function<void()>& action) const { action(); }
  // Throws Unsupported, with the reason, if the code needs what this device lacks. The code must outlive the
  // result.
  std::unique_ptr<LoadedCode> load(const GpuCode& code) const;

 protected:
  using Device::Device;
  ~Gpu() = default;
  // The code is known to be within `properties()`.
  virtual std::unique_ptr<LoadedCode> load_checked(const GpuCode& code) const = 0;
};

// Null for the CPU.
inline const Gpu* as_gpu(const Device& device) { return dynamic_cast<const Gpu*>(&device); }

// Each opens its driver and lists the devices, which last as long as the process. It throws Unsupported if
// the driver is missing, saying how to get it. Only `gpus_of_kind` calls them, once.
std::vector<const Gpu*> find_cuda_gpus();
std::vector<const Gpu*> find_rocm_gpus();
std::vector<const Gpu*> find_opencl_gpus();
std::vector<const Gpu*> find_vulkan_gpus();
std::vector<const Gpu*> find_sycl_gpus();
std::vector<const Gpu*> find_vta_gpus();

inline constexpr std::array<std::string_view, 6> kGpuKinds{"cuda", "rocm", "opencl", "vulkan", "sycl", "vta"};

// By index. It opens only that kind's driver, and throws as those above do.
std::span<const Gpu* const> gpus_of_kind(std::string_view kind);

}  // namespace tilery::runtime
