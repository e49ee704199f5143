// The functions of CUDA's driver that Tilery calls. HIP's library has nearly the same ones, so this folder
// serves both: only driver.cc is NVIDIA's alone, and ../rocm/driver.cc is its counterpart.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "runtime/gpu/gpu.h"
#include "support/shared_library.h"

namespace tilery::runtime::cuda {

using Handle = void*;  // of a context, module, function, stream, event or graph
using Status = int;

// Both vendors give all of these the same values.
inline constexpr Status kSuccess = 0;
inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kStubLibrary = 34;
inline constexpr Status kNoDevice = 100;
inline constexpr Status kInvalidDevice = 101;
inline constexpr Status kInvalidImage = 200;
inline constexpr Status kNoBinaryForGpu = 209;
inline constexpr Status kUnsupportedPtxVersion = 222;
inline constexpr Status kNotFound = 500;
inline constexpr Status kIllegalAddress = 700;
inline constexpr Status kLaunchOutOfResources = 701;
inline constexpr Status kLaunchTimeout = 702;
inline constexpr Status kMisalignedAddress = 716;
inline constexpr Status kLaunchFailed = 719;
inline constexpr Status kDriverMismatch = 803;
inline constexpr Status kCaptureInvalidated = 901;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kPortableMappedMemory = 3;
inline constexpr int kRelaxedCapture = 2;
inline constexpr int kErrorLogOption = 5;
inline constexpr int kErrorLogSizeOption = 6;

// A member of Api, its symbols in CUDA and in HIP, and its parameters.
// clang-format off
#define TILERY_CUDA_FUNCTIONS(X) \
  X(init, cuInit, hipInit, unsigned) \
  X(count_devices, cuDeviceGetCount, hipGetDeviceCount, int*) \
  X(allocate, cuMemAlloc_v2, hipMalloc, void**, size_t) \
  X(free, cuMemFree_v2, hipFree, void*) \
  X(allocate_pinned, cuMemHostAlloc, hipHostMalloc, void**, size_t, unsigned) \
  X(free_pinned, cuMemFreeHost, hipHostFree, void*) \
  X(load_module, cuModuleLoadDataEx, hipModuleLoadDataEx, Handle*, const void*, unsigned, int*, void**) \
  X(unload_module, cuModuleUnload, hipModuleUnload, Handle) \
  X(find_function, cuModuleGetFunction, hipModuleGetFunction, Handle*, Handle, const char*) \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel, \
    Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, void**) \
  X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, Handle*, unsigned) \
  X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, Handle) \
  X(await_stream, cuStreamSynchronize, hipStreamSynchronize, Handle) \
  X(create_event, cuEventCreate, hipEventCreateWithFlags, Handle*, unsigned) \
  X(destroy_event, cuEventDestroy_v2, hipEventDestroy, Handle) \
  X(record_event, cuEventRecord, hipEventRecord, Handle, Handle) \
  X(milliseconds_between, cuEventElapsedTime, hipEventElapsedTime, float*, Handle, Handle)

// Old drivers lack some of these.
#define TILERY_CUDA_GRAPH_FUNCTIONS(X) \
  X(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, Handle, int) \
  X(end_capture, cuStreamEndCapture, hipStreamEndCapture, Handle, Handle*) \
  X(destroy_graph, cuGraphDestroy, hipGraphDestroy, Handle) \
  X(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags, \
    Handle*, Handle, unsigned long long) \
  X(destroy_instance, cuGraphExecDestroy, hipGraphExecDestroy, Handle) \
  X(launch_instance, cuGraphLaunch, hipGraphLaunch, Handle, Handle)
// clang-format on

template <class... Parameters>
struct Function {
  Status (*address)(Parameters...) = nullptr;
  const char* name = "";

  void bind(const SharedLibrary& library, const char* symbol) { library.bind(address, name = symbol); }
};

// One vendor's library, which stays open.
class Api {
 public:
  Api(const Api&) = delete;
  Api& operator=(const Api&) = delete;

#define TILERY_DECLARE(member, in_cuda, in_hip, ...) Function<__VA_ARGS__> member;
  TILERY_CUDA_FUNCTIONS(TILERY_DECLARE)
  TILERY_CUDA_GRAPH_FUNCTIONS(TILERY_DECLARE)
#undef TILERY_DECLARE
  bool has_graphs = true;

  // Throws unless the status is success.
  void check(Status status, std::string_view call) const;
  template <class... Parameters>
  void call(const Function<Parameters...>& function, std::type_identity_t<Parameters>... arguments) const {
    check(function.address(arguments...), function.name);
  }

  // The rest is where the vendors differ.

  virtual Device::Identity identity_of(int device) const = 0;
  virtual GpuProperties properties_of(int device) const = 0;
  virtual int64_t most_blocks(int64_t threads) const = 0;
  // Throws if the code is for another architecture, unless the library can be left to find that out.
  virtual void check_architecture(const GpuCode& code, const GpuProperties& device) const = 0;

  // The device's primary context, which other libraries in the process use too.
  virtual Handle open_context(int device) const = 0;
  // Makes it this thread's. `leave` takes the result, and restores what the thread had.
  virtual Handle enter(Handle context) const = 0;
  virtual void leave(Handle previous) const noexcept = 0;

  // The addresses themselves tell which memory each is in.
  virtual void copy(void* to, const void* from, size_t bytes, Handle stream) const = 0;
  // After a failure, so that no other library takes it for its own.
  virtual void forget_failure() const noexcept {}

 protected:
  enum class Vendor { Nvidia, Amd };

  Api(const SharedLibrary& library, Vendor vendor);
  ~Api() = default;

  // "CUDA_ERROR_OUT_OF_MEMORY", or null.
  virtual const char* name_of(Status status) const = 0;
};

}  // namespace tilery::runtime::cuda
