#pragma once

#include <array>
#include <memory>
#include <mutex>

#include "runtime/vulkan/adapter.h"

namespace tilery::runtime::vulkan {

// A buffer with memory of its own.
struct Buffer {
  Owned<VkDeviceMemory> memory;
  Owned<VkBuffer> handle;
  std::byte* mapped = nullptr;  // if it is the host's memory
};

// An open device: its memory, and the one queue that its streams share. Any thread may use it.
class Context {
 public:
  explicit Context(const Adapter& adapter);

  const Adapter& adapter() const { return adapter_; }
  VkDevice device() const { return device_; }

  // Null if there is not enough memory.
  std::shared_ptr<Buffer> allocate(VkDeviceSize bytes, bool on_host);
  // The host's memory for a stream's own use. Throws if there is not enough.
  std::shared_ptr<Buffer> allocate_scratch(VkDeviceSize bytes);
  void submit(VkCommandBuffer commands, VkFence done);

 private:
  // Drivers do not all refuse to go past a heap's size, or their number of allocations.
  bool reserve(uint32_t heap, VkDeviceSize bytes);
  void give_back(uint32_t heap, VkDeviceSize bytes);

  const Adapter& adapter_;
  VkDevice device_;
  std::mutex queue_mutex_;
  VkQueue queue_ = nullptr;
  std::mutex usage_mutex_;
  std::array<VkDeviceSize, VK_MAX_MEMORY_HEAPS> heap_usage_{};
  uint32_t allocation_count_ = 0;
};

}  // namespace tilery::runtime::vulkan
