#include "runtime/vulkan/api.h"

#include <type_traits>

#include "support/error.h"
#include "support/shared_library.h"

namespace tilery::runtime::vulkan {
namespace {

Api open_loader() {
  const SharedLibrary library("the Vulkan loader", {"libvulkan.so.1", "libvulkan.so"}, kHowToInstall);
  Api functions{};
#define TILERY_BIND(function) library.bind(functions.function, #function);
  TILERY_VULKAN_FUNCTIONS(TILERY_BIND)
#undef TILERY_BIND

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pEngineName = "Tilery", .apiVersion = VK_API_VERSION_1_1};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  auto* create_instance = library.find<std::remove_pointer_t<PFN_vkCreateInstance>>("vkCreateInstance");
  const VkResult result = create_instance(&info, nullptr, &functions.instance);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER)
    throw unsupported("there is no Vulkan driver; {}", kHowToInstall);
  check(result, "vkCreateInstance");
  return functions;
}

std::string_view meaning_of(VkResult result) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "out of memory on the host";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "out of memory on the device";
    case VK_ERROR_DEVICE_LOST:
      return "the device was lost: a kernel faulted, or ran past the system's time limit";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a layer that the environment asks for is not installed";
    default: return "the driver refused it";
  }
}

}  // namespace

const Api& api() {
  static const Api functions = open_loader();
  return functions;
}

void check(VkResult result, std::string_view call) {
  if (result == VK_SUCCESS) return;
  throw unsupported("{} failed: {} (Vulkan error {})", call, meaning_of(result), static_cast<int>(result));
}

}  // namespace tilery::runtime::vulkan
