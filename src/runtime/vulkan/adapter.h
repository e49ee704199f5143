#pragma once

#include <vector>

#include "runtime/gpu/gpu.h"
#include "runtime/vulkan/api.h"

namespace tilery::runtime::vulkan {

// What a physical device offers.
struct Adapter {
  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties general;
  VkPhysicalDeviceMemoryProperties memory;
  VkPhysicalDeviceFloatControlsProperties float_controls;  // all false without their extension
  VkDeviceSize largest_allocation;
  uint32_t queue_family;
  uint32_t timestamp_bits;
  std::vector<const char*> extensions;  // of those that kernels use
  GpuProperties properties;
};

// Those that compute with Vulkan 1.1: discrete GPUs first, and CPUs last.
std::vector<Adapter> list_adapters();

// With one queue, and every type that the adapter has.
VkDevice create_device(const Adapter& adapter);

}  // namespace tilery::runtime::vulkan
