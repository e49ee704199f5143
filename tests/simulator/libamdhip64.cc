// Two GPUs with an MI210's limits, whose code objects are PTX.

#include <cstring>

#define NAME(in_cuda, in_hip) in_hip
#include "simulator/common_exports.h"

namespace tilery::simulator {
namespace {

// The size and the offsets are those of hipDeviceProp_t in ROCm 5.2's hip_runtime_api.h.
void describe(std::byte* properties) {
  const auto put = [&](size_t offset, const auto& value) {
    std::memcpy(properties + offset, &value, sizeof value);
  };
  std::memset(properties, 0x7f, 792);
  put(0, "Simulated GPU");
  put(256, kMemoryBytes);
  put(264, size_t{64} << 10);
  put(276, 64);
  put(280, 1024);
  put(336, 104);
  put(396, "gfx90a:sramecc+:xnack-");
}

}  // namespace

// clang-format off
SIMULATE(hipGetDeviceProperties, (std::byte* properties, int device),
         driver.checked_device(device);
         describe(properties))
SIMULATE(hipGetDevice, (int* device), *device = Driver::device_stack.empty() ? 0 : Driver::device_stack.back())
SIMULATE(hipSetDevice, (int device), Driver::device_stack = {driver.checked_device(device)})
SIMULATE(hipMemcpyAsync, (void* to, const void* from, size_t bytes, int kind, Handle stream),
         if (kind != 4) throw Refusal(kInvalidValue);
         driver.copy(to, from, bytes, stream))
SIMULATE(hipGetLastError, (), return)
// clang-format on

extern "C" [[gnu::visibility("default")]] const char* hipGetErrorName(int status) {
  return status == kIllegalAddress.status ? "hipErrorIllegalAddress" : "hipErrorUnknown";
}

}  // namespace tilery::simulator
