// Two GPUs with an H100's limits.

#include <cstdio>

#define NAME(in_cuda, in_hip) in_cuda
#include "simulator/common_exports.h"

namespace tilery::simulator {
namespace {

// Not the device's number, so that mistaking one for the other shows.
constexpr int kFirstHandle = 100;
std::array<int, 2> contexts{0, 1};

int attribute(int which) {
  const std::map<int, int> values{{1, 1024}, {8, 48 << 10}, {10, kWarpSize}, {16, 132}, {75, 9}, {76, 0}};
  if (!values.contains(which)) throw Refusal(kInvalidValue);
  return values.at(which);
}

}  // namespace

// clang-format off
SIMULATE(cuDeviceGet, (int* handle, int device), *handle = kFirstHandle + driver.checked_device(device))
SIMULATE(cuDeviceGetName, (char* name, int size, int handle),
         std::snprintf(name, size, "Simulated GPU %d", driver.checked_device(handle - kFirstHandle)))
SIMULATE(cuDeviceTotalMem_v2, (size_t* bytes, int), *bytes = kMemoryBytes)
SIMULATE(cuDeviceGetAttribute, (int* value, int which, int), *value = attribute(which))
SIMULATE(cuDevicePrimaryCtxRetain, (int** context, int handle),
         *context = &contexts.at(driver.checked_device(handle - kFirstHandle)))
SIMULATE(cuCtxPushCurrent_v2, (const int* context), Driver::device_stack.push_back(*context))
SIMULATE(cuCtxPopCurrent_v2, (int** context),
         if (Driver::device_stack.empty()) throw Refusal(kInvalidContext);
         *context = &contexts.at(Driver::device_stack.back());
         Driver::device_stack.pop_back())
SIMULATE(cuMemcpyAsync, (void* to, const void* from, size_t bytes, Handle stream),
         driver.copy(to, from, bytes, stream))
SIMULATE(cuCtxGetCurrent, (int** context),
         *context = Driver::device_stack.empty() ? nullptr : &contexts.at(Driver::device_stack.back()))
SIMULATE(cuMemsetD8Async, (void* to, unsigned char byte, size_t bytes, Handle stream),
         driver.fill(to, byte, bytes, stream))
SIMULATE(cuLaunchHostFunc, (Handle stream, void (*function)(void*), void* argument),
         driver.launch_on_host(function, argument, stream))
// For the libraries that stand in for NVIDIA's, which compute on the host.
SIMULATE(simulator_contents, (void** contents, const void* address, size_t bytes),
         *contents = driver.contents_of(address, bytes))
// NVRTC asks for this, to reach the driver's cache.
SIMULATE(cuGetExportTable, (const void**, const void*), throw Refusal(kNotFound))
SIMULATE(cuGetErrorName, (int status, const char** name),
         if (status != kIllegalAddress.status) throw Refusal(kInvalidValue);
         *name = "CUDA_ERROR_ILLEGAL_ADDRESS")
// clang-format on

}  // namespace tilery::simulator
