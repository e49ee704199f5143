// How the runtime calls SYCL, whose interface only DPC++ can compile. bridge.cpp is the other side. No C++
// object or exception crosses, since the two may have different C++ libraries.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tilery::runtime::sycl_driver {

struct BridgeDevice;
struct BridgeQueue;

// The texts last as long as the process.
struct DeviceFacts {
  BridgeDevice* device;
  const char* name;
  const char* vendor;  // "intel", "nvidia" or "amd": which code it runs
  bool has_float64;
  int64_t threads_per_block;
  int64_t shared_bytes_per_block;
  int64_t warp_size;
  int64_t multiprocessors;
  int64_t memory_bytes;
  int64_t largest_buffer;
};

// Each returns null, or why it failed, which lasts until the thread's next call.
struct Bridge {
  // Real GPUs come first.
  const char* (*list_devices)(const DeviceFacts** devices, size_t* count);
  // The memory is null if there is not enough.
  const char* (*allocate)(BridgeDevice*, size_t bytes, size_t alignment, bool on_host, void** memory);
  const char* (*release)(BridgeDevice*, void* memory);

  const char* (*open_queue)(BridgeDevice*, BridgeQueue** queue);
  const char* (*close_queue)(BridgeQueue*);
  // `grid` is a function as runtime/gpu/code.h describes it.
  const char* (*launch)(BridgeQueue*, void (*grid)(), int64_t blocks, void* const* buffers,
                        const int64_t* scalars);
  const char* (*copy)(BridgeQueue*, void* to, const void* from, size_t bytes);
  const char* (*wait)(BridgeQueue*);
  const char* (*start_timer)(BridgeQueue*);
  // From the start of the first command since `start_timer` to the end of the last. They have finished.
  const char* (*read_timer)(BridgeQueue*, double* seconds);
};

}  // namespace tilery::runtime::sycl_driver

// Its number goes up with every change above.
extern "C" const tilery::runtime::sycl_driver::Bridge* tilery_sycl_bridge_1();
