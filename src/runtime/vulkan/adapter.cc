#include "runtime/vulkan/adapter.h"

#include <algorithm>

namespace tilery::runtime::vulkan {
namespace {

constexpr const char* kByteStorage = VK_KHR_8BIT_STORAGE_EXTENSION_NAME;
constexpr const char* kSmallArithmetic = VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME;
constexpr const char* kFloatControls = VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME;

bool has_extension(const Adapter& adapter, std::string_view name) {
  return std::ranges::find(adapter.extensions, name) != adapter.extensions.end();
}

// The device's features, in the chain by which they are both asked for and turned on.
struct Features {
  explicit Features(const Adapter& adapter) {
    all.pNext = &short_storage;
    if (has_extension(adapter, kByteStorage)) byte_storage.pNext = std::exchange(all.pNext, &byte_storage);
    if (has_extension(adapter, kSmallArithmetic)) arithmetic.pNext = std::exchange(all.pNext, &arithmetic);
    api().vkGetPhysicalDeviceFeatures2(adapter.handle, &all);
    // The others are for graphics, or cost time, as checked accesses do.
    all.features = {.shaderFloat64 = all.features.shaderFloat64,
                    .shaderInt64 = all.features.shaderInt64,
                    .shaderInt16 = all.features.shaderInt16};
  }
  Features(const Features&) = delete;
  Features& operator=(const Features&) = delete;

  std::vector<std::string> types() const {
    std::vector<std::string> names;
    if (all.features.shaderFloat64) names.emplace_back("float64");
    if (all.features.shaderInt64) names.emplace_back("int64");
    if (all.features.shaderInt16 && short_storage.storageBuffer16BitAccess) names.emplace_back("int16");
    if (arithmetic.shaderInt8 && byte_storage.storageBuffer8BitAccess) names.emplace_back("int8");
    return names;
  }

  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDevice16BitStorageFeatures short_storage{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDevice8BitStorageFeatures byte_storage{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES};
  VkPhysicalDeviceShaderFloat16Int8Features arithmetic{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
};

std::vector<const char*> useful_extensions(VkPhysicalDevice device) {
  uint32_t count = 0;
  TILERY_VULKAN_CALL(vkEnumerateDeviceExtensionProperties, device, nullptr, &count, nullptr);
  std::vector<VkExtensionProperties> offered(count);
  TILERY_VULKAN_CALL(vkEnumerateDeviceExtensionProperties, device, nullptr, &count, offered.data());
  std::vector<const char*> useful;
  for (const char* name : {kByteStorage, kSmallArithmetic, kFloatControls}) {
    const auto is_it = [&](const auto& extension) {
      return std::string_view(extension.extensionName) == name;
    };
    if (std::ranges::any_of(offered, is_it)) useful.push_back(name);
  }
  return useful;
}

// False if no queue computes.
bool choose_queue(Adapter& adapter) {
  uint32_t count = 0;
  api().vkGetPhysicalDeviceQueueFamilyProperties(adapter.handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  api().vkGetPhysicalDeviceQueueFamilyProperties(adapter.handle, &count, families.data());
  const auto family =
      std::ranges::find_if(families, [](const auto& one) { return one.queueFlags & VK_QUEUE_COMPUTE_BIT; });
  if (family == families.end()) return false;
  adapter.queue_family = family - families.begin();
  adapter.timestamp_bits = family->timestampValidBits;
  return true;
}

VkDeviceSize largest_local_heap(const VkPhysicalDeviceMemoryProperties& memory) {
  VkDeviceSize largest = 0;
  for (const VkMemoryHeap& heap : std::span(memory.memoryHeaps, memory.memoryHeapCount)) {
    if (heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) largest = std::max(largest, heap.size);
  }
  return largest;
}

void read_limits(Adapter& adapter) {
  adapter.extensions = useful_extensions(adapter.handle);
  api().vkGetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);

  adapter.float_controls = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceSubgroupProperties subgroup{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES,
      has_extension(adapter, kFloatControls) ? &adapter.float_controls : nullptr};
  VkPhysicalDeviceMaintenance3Properties sizes{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES,
                                               &subgroup};
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &sizes};
  api().vkGetPhysicalDeviceProperties2(adapter.handle, &all);
  adapter.largest_allocation = sizes.maxMemoryAllocationSize;

  const VkPhysicalDeviceLimits& limits = adapter.general.limits;
  adapter.properties = {
      .name = adapter.general.deviceName,
      .types = Features(adapter).types(),
      .threads_per_block = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .shared_bytes_per_block = limits.maxComputeSharedMemorySize,
      .warp_size = subgroup.subgroupSize,
      .memory_bytes = static_cast<int64_t>(largest_local_heap(adapter.memory)),
      .largest_buffer = static_cast<int64_t>(
          std::min<VkDeviceSize>(limits.maxStorageBufferRange, adapter.largest_allocation)),
  };
}

int rank_of(const Adapter& adapter) {
  const VkPhysicalDeviceType type = adapter.general.deviceType;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 0 : type == VK_PHYSICAL_DEVICE_TYPE_CPU ? 2 : 1;
}

}  // namespace

std::vector<Adapter> list_adapters() {
  uint32_t count = 0;
  const VkResult result = api().vkEnumeratePhysicalDevices(api().instance, &count, nullptr);
  // The loader's way to say that no driver found its hardware.
  if (result == VK_ERROR_INITIALIZATION_FAILED) return {};
  check(result, "vkEnumeratePhysicalDevices");
  std::vector<VkPhysicalDevice> devices(count);
  TILERY_VULKAN_CALL(vkEnumeratePhysicalDevices, api().instance, &count, devices.data());

  std::vector<Adapter> adapters;
  for (VkPhysicalDevice device : devices) {
    Adapter adapter{device};
    api().vkGetPhysicalDeviceProperties(device, &adapter.general);
    if (adapter.general.apiVersion < VK_API_VERSION_1_1 || !choose_queue(adapter)) continue;
    read_limits(adapter);
    const auto place = std::ranges::upper_bound(adapters, rank_of(adapter), {}, rank_of);
    adapters.insert(place, std::move(adapter));
  }
  return adapters;
}

VkDevice create_device(const Adapter& adapter) {
  const Features features(adapter);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.all,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue,
                                .enabledExtensionCount = static_cast<uint32_t>(adapter.extensions.size()),
                                .ppEnabledExtensionNames = adapter.extensions.data()};
  VkDevice device = nullptr;
  TILERY_VULKAN_CALL(vkCreateDevice, adapter.handle, &info, nullptr, &device);
  return device;
}

}  // namespace tilery::runtime::vulkan
