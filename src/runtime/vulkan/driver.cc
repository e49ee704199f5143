#include <optional>

#include "runtime/gpu/stream_gpu.h"
#include "runtime/vulkan/pipelines.h"
#include "runtime/vulkan/stream.h"

namespace tilery::runtime {
namespace vulkan {
namespace {

// A shader's array has only the whole elements that fit, and the widest is a vector of this size.
constexpr size_t kSizeStep = 16;

class VulkanGpu final : public StreamGpu {
 public:
  VulkanGpu(const Adapter& adapter, int32_t index)
      : StreamGpu({.kind = "vulkan", .dlpack_type = 7, .index = index}, adapter.properties),
        adapter_(adapter) {}

 private:
  std::shared_ptr<std::byte> driver_allocate(size_t bytes, bool on_host) const override {
    const size_t size = align_up(bytes, kSizeStep);
    check_size(size, adapter_.largest_allocation);
    auto buffer = context().allocate(size, on_host);
    return buffer ? addresses_.add(std::move(buffer), size) : nullptr;
  }

  std::unique_ptr<LoadedCode> driver_load(const GpuCode& code) const override {
    return std::make_unique<Pipelines>(context(), code);
  }
  std::unique_ptr<Stream> driver_stream() const override { return new_batch_stream(context(), addresses_); }

  // Made on first use, since it takes time and the device's memory.
  Context& context() const {
    const std::lock_guard lock(context_mutex_);
    return context_ ? *context_ : context_.emplace(adapter_);
  }

  Adapter adapter_;
  mutable std::mutex context_mutex_;
  mutable std::optional<Context> context_;
  mutable AddressMap addresses_;
};

}  // namespace
}  // namespace vulkan

std::vector<const Gpu*> find_vulkan_gpus() {
  std::vector<const Gpu*> gpus;
  for (const vulkan::Adapter& adapter : vulkan::list_adapters()) {
    gpus.push_back(new vulkan::VulkanGpu(adapter, static_cast<int32_t>(gpus.size())));
  }
  if (gpus.empty()) throw unsupported("no driver has a device with Vulkan 1.1; {}", vulkan::kHowToInstall);
  return gpus;
}

}  // namespace tilery::runtime
