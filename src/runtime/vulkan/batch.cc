#include "runtime/vulkan/batch.h"

namespace tilery::runtime::vulkan {
namespace {

// Few enough that the device starts while the host records more.
constexpr uint32_t kMostCommands = 64;
// No grid has more.
constexpr uint32_t kMostBuffers = 4096;

constexpr VkPipelineStageFlags kDeviceStages =
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags kDeviceWrites = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
constexpr VkAccessFlags kDeviceReads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;

// A barrier covers earlier submissions too.
void show_writes_to(VkCommandBuffer commands, VkPipelineStageFlags stages, VkAccessFlags accesses) {
  const VkMemoryBarrier barrier{
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = kDeviceWrites, .dstAccessMask = accesses};
  api().vkCmdPipelineBarrier(commands, kDeviceStages, stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace

Batch::Batch(Context& context) : context_(context) {
  VkDevice device = context.device();
  const VkCommandPoolCreateInfo command_pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                             .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                             .queueFamilyIndex = context.adapter().queue_family};
  command_pool_ = TILERY_VULKAN_CREATE(CommandPool, device, command_pool);
  const VkCommandBufferAllocateInfo commands{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                             .commandPool = *command_pool_,
                                             .commandBufferCount = 1};
  TILERY_VULKAN_CALL(vkAllocateCommandBuffers, device, &commands, &commands_);

  const VkDescriptorPoolSize size{VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, kMostBuffers};
  const VkDescriptorPoolCreateInfo descriptor_pool{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                                   .maxSets = kMostCommands,
                                                   .poolSizeCount = 1,
                                                   .pPoolSizes = &size};
  descriptor_pool_ = TILERY_VULKAN_CREATE(DescriptorPool, device, descriptor_pool);
  const VkFenceCreateInfo fence{VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  done_ = TILERY_VULKAN_CREATE(Fence, device, fence);
}

bool Batch::has_room(uint32_t buffers) const {
  return command_count_ < kMostCommands && buffer_count_ + buffers <= kMostBuffers;
}

VkCommandBuffer Batch::next_command() {
  if (command_count_ == 0) {
    wait();
    TILERY_VULKAN_CALL(vkResetCommandPool, context_.device(), *command_pool_, 0);
    TILERY_VULKAN_CALL(vkResetDescriptorPool, context_.device(), *descriptor_pool_, 0);
    const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                        .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    TILERY_VULKAN_CALL(vkBeginCommandBuffer, commands_, &info);
  }
  ++command_count_;
  show_writes_to(commands_, kDeviceStages, kDeviceReads | kDeviceWrites);
  return commands_;
}

VkDescriptorSet Batch::bind(VkDescriptorSetLayout layout, std::span<const VkDescriptorBufferInfo> buffers) {
  const VkDescriptorSetAllocateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                         .descriptorPool = *descriptor_pool_,
                                         .descriptorSetCount = 1,
                                         .pSetLayouts = &layout};
  VkDescriptorSet set{};
  TILERY_VULKAN_CALL(vkAllocateDescriptorSets, context_.device(), &info, &set);
  buffer_count_ += buffers.size();

  std::vector<VkWriteDescriptorSet> writes(buffers.size());
  for (uint32_t i = 0; i < buffers.size(); ++i) {
    writes[i] = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                 .dstSet = set,
                 .dstBinding = i,
                 .descriptorCount = 1,
                 .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                 .pBufferInfo = &buffers[i]};
  }
  api().vkUpdateDescriptorSets(context_.device(), writes.size(), writes.data(), 0, nullptr);
  return set;
}

void Batch::submit() {
  if (command_count_ == 0) return;
  command_count_ = buffer_count_ = 0;
  show_writes_to(commands_, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  TILERY_VULKAN_CALL(vkEndCommandBuffer, commands_);
  TILERY_VULKAN_CALL(vkResetFences, context_.device(), 1, &*done_);
  context_.submit(commands_, *done_);
  is_running_ = true;
}

void Batch::wait() {
  if (!std::exchange(is_running_, false)) return;
  TILERY_VULKAN_CALL(vkWaitForFences, context_.device(), 1, &*done_, VK_TRUE, UINT64_MAX);
}

}  // namespace tilery::runtime::vulkan
