#pragma once

#include "runtime/vulkan/context.h"

namespace tilery::runtime::vulkan {

// Commands that are submitted together, with the descriptors that they use. It is filled again and again.
class Batch {
 public:
  explicit Batch(Context& context);

  // Whether one more command, with that many buffers, fits.
  bool has_room(uint32_t buffers) const;
  // Where to record one command, which sees all that was written before it. If this batch is running, it
  // waits.
  VkCommandBuffer next_command();
  // For the command that is being recorded.
  VkDescriptorSet bind(VkDescriptorSetLayout layout, std::span<const VkDescriptorBufferInfo> buffers);

  // Neither does anything if there is nothing to do.
  void submit();
  void wait();

 private:
  Context& context_;
  Owned<VkCommandPool> command_pool_;
  Owned<VkDescriptorPool> descriptor_pool_;
  Owned<VkFence> done_;
  VkCommandBuffer commands_ = nullptr;
  uint32_t command_count_ = 0;  // that are not yet submitted
  uint32_t buffer_count_ = 0;
  bool is_running_ = false;
};

}  // namespace tilery::runtime::vulkan
