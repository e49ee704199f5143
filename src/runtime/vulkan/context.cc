#include "runtime/vulkan/context.h"

#include "support/error.h"

namespace tilery::runtime::vulkan {
namespace {

constexpr VkMemoryPropertyFlags kMappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

// Vulkan lists the plainest type that has some properties first.
uint32_t choose_memory_type(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed, bool on_host) {
  const VkMemoryPropertyFlags best = on_host ? kMappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT
                                             : VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT};
  for (const VkMemoryPropertyFlags wanted : {best, best & kMappable}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) && (memory.memoryTypes[type].propertyFlags & wanted) == wanted) return type;
    }
  }
  throw unsupported("the Vulkan device has no memory for a storage buffer");
}

bool is_out_of_memory(VkResult result) {
  return result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY;
}

}  // namespace

Context::Context(const Adapter& adapter) : adapter_(adapter), device_(create_device(adapter)) {
  api().vkGetDeviceQueue(device_, adapter.queue_family, 0, &queue_);
}

std::shared_ptr<Buffer> Context::allocate(VkDeviceSize bytes, bool on_host) {
  const VkBufferCreateInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                .size = bytes,
                                .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                         VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  auto handle = TILERY_VULKAN_CREATE(Buffer, device_, info);
  VkMemoryRequirements needs{};
  api().vkGetBufferMemoryRequirements(device_, *handle, &needs);
  const uint32_t type = choose_memory_type(adapter_.memory, needs.memoryTypeBits, on_host);
  const uint32_t heap = adapter_.memory.memoryTypes[type].heapIndex;
  if (!reserve(heap, needs.size)) return nullptr;
  std::shared_ptr<Buffer> buffer(new Buffer{.handle = std::move(handle)},
                                 [this, heap, size = needs.size](Buffer* freed) {
                                   delete freed;
                                   give_back(heap, size);
                                 });

  const VkMemoryAllocateInfo request{
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size, .memoryTypeIndex = type};
  VkDeviceMemory memory{};
  const VkResult result = api().vkAllocateMemory(device_, &request, nullptr, &memory);
  if (is_out_of_memory(result)) return nullptr;
  check(result, "vkAllocateMemory");
  buffer->memory = {device_, memory, api().vkFreeMemory};
  TILERY_VULKAN_CALL(vkBindBufferMemory, device_, *buffer->handle, memory, 0);
  if (on_host) {
    void* mapped = nullptr;
    TILERY_VULKAN_CALL(vkMapMemory, device_, memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    buffer->mapped = static_cast<std::byte*>(mapped);
  }
  return buffer;
}

std::shared_ptr<Buffer> Context::allocate_scratch(VkDeviceSize bytes) {
  if (auto buffer = allocate(bytes, true)) return buffer;
  throw unsupported("{} is out of memory for a stream's copies", adapter_.properties.name);
}

void Context::submit(VkCommandBuffer commands, VkFence done) {
  const VkSubmitInfo info{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  const std::lock_guard lock(queue_mutex_);
  TILERY_VULKAN_CALL(vkQueueSubmit, queue_, 1, &info, done);
}

bool Context::reserve(uint32_t heap, VkDeviceSize bytes) {
  const std::lock_guard lock(usage_mutex_);
  if (allocation_count_ >= adapter_.general.limits.maxMemoryAllocationCount) {
    throw unsupported("{} allows only {} allocations at once", adapter_.properties.name, allocation_count_);
  }
  if (heap_usage_[heap] + bytes > adapter_.memory.memoryHeaps[heap].size) return false;
  heap_usage_[heap] += bytes;
  ++allocation_count_;
  return true;
}

void Context::give_back(uint32_t heap, VkDeviceSize bytes) {
  const std::lock_guard lock(usage_mutex_);
  heap_usage_[heap] -= bytes;
  --allocation_count_;
}

}  // namespace tilery::runtime::vulkan
