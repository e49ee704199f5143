#include "runtime/cuda/devices.h"

#include <optional>

#include "runtime/cuda/modules.h"
#include "runtime/cuda/stream.h"
#include "runtime/gpu/stream_gpu.h"

namespace tilery::runtime::cuda {
namespace {

GpuProperties full_properties(const Api& api, int device) {
  GpuProperties properties = api.properties_of(device);
  properties.types = {"float64", "int64", "int16", "int8"};
  properties.largest_buffer = properties.memory_bytes;
  return properties;
}

class CudaGpu final : public StreamGpu {
 public:
  CudaGpu(const Api& api, int device)
      : StreamGpu(api.identity_of(device), full_properties(api, device)), api_(api) {}

  void await_default_stream() const override {
    as_current([&] { api_.call(api_.await_stream, nullptr); });
  }

  void as_current(const std::function<void()>& action) const override {
    check_process();
    const Current current(context());
    action();
  }

 private:
  std::shared_ptr<std::byte> driver_allocate(size_t bytes, bool on_host) const override {
    const Current current(context());
    void* address = nullptr;
    // Kernels reach pinned memory by the host's own address for it.
    const Status status = on_host ? api_.allocate_pinned.address(&address, bytes, kPortableMappedMemory)
                                  : api_.allocate.address(&address, bytes);
    if (status == kOutOfMemory) {
      api_.forget_failure();
      return nullptr;
    }
    api_.check(status, on_host ? api_.allocate_pinned.name : api_.allocate.name);
    const std::shared_ptr<void> memory = own(context(), address, on_host ? api_.free_pinned : api_.free);
    return std::static_pointer_cast<std::byte>(memory);
  }

  std::unique_ptr<LoadedCode> driver_load(const GpuCode& code) const override {
    return std::make_unique<Modules>(context(), code, properties());
  }
  std::unique_ptr<Stream> driver_stream() const override { return create_stream(context()); }

  // Opened on first use, since it takes time and hundreds of megabytes of the device's memory.
  Context context() const {
    const std::lock_guard lock(context_mutex_);
    if (!context_) context_ = api_.open_context(identity().index);
    return {&api_, *context_};
  }

  const Api& api_;
  mutable std::mutex context_mutex_;
  mutable std::optional<Handle> context_;
};

}  // namespace

std::vector<const Gpu*> list_devices(const Api& api) {
  const Status status = api.init.address(0);
  if (status == kNoDevice || status == kInvalidDevice) return {};
  api.check(status, api.init.name);
  int count = 0;
  api.call(api.count_devices, &count);
  std::vector<const Gpu*> gpus;
  for (int device = 0; device < count; ++device) gpus.push_back(new CudaGpu(api, device));
  return gpus;
}

}  // namespace tilery::runtime::cuda
