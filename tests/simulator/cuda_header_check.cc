// Compiles only if the runtime's own declarations of CUDA's driver agree with NVIDIA's header.

#include <cuda.h>

#include "runtime/cuda/api.h"

namespace tilery::runtime::cuda {
namespace {

// The calling convention tells parameters apart only by size, and floats from the rest.
template <class Ours, class Theirs>
constexpr bool is_passed_alike() {
  // NOLINTNEXTLINE(bugprone-sizeof-expression)
  return sizeof(Ours) == sizeof(Theirs) && std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
}

template <class... Ours, class... Theirs>
constexpr bool agrees(Function<Ours...>* /*ours*/, CUresult (* /*theirs*/)(Theirs...)) {
  return (is_passed_alike<Ours, Theirs>() && ...);
}

#define CHECK(member, in_cuda, in_hip, ...)                          \
  static_assert(agrees(static_cast<decltype(Api::member)*>(nullptr), \
                       static_cast<decltype(&in_cuda)>(nullptr)));  // NOLINT(bugprone-macro-parentheses)
TILERY_CUDA_FUNCTIONS(CHECK)
TILERY_CUDA_GRAPH_FUNCTIONS(CHECK)

static_assert(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY);
static_assert(kStubLibrary == CUDA_ERROR_STUB_LIBRARY);
static_assert(kNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(kInvalidDevice == CUDA_ERROR_INVALID_DEVICE);
static_assert(kInvalidImage == CUDA_ERROR_INVALID_IMAGE);
static_assert(kNoBinaryForGpu == CUDA_ERROR_NO_BINARY_FOR_GPU);
static_assert(kUnsupportedPtxVersion == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
static_assert(kNotFound == CUDA_ERROR_NOT_FOUND);
static_assert(kIllegalAddress == CUDA_ERROR_ILLEGAL_ADDRESS);
static_assert(kLaunchOutOfResources == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
static_assert(kLaunchTimeout == CUDA_ERROR_LAUNCH_TIMEOUT);
static_assert(kMisalignedAddress == CUDA_ERROR_MISALIGNED_ADDRESS);
static_assert(kLaunchFailed == CUDA_ERROR_LAUNCH_FAILED);
static_assert(kDriverMismatch == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
static_assert(kCaptureInvalidated == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
static_assert(kNonBlockingStream == CU_STREAM_NON_BLOCKING);
static_assert(kPortableMappedMemory == (CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
static_assert(kRelaxedCapture == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(kErrorLogOption == CU_JIT_ERROR_LOG_BUFFER);
static_assert(kErrorLogSizeOption == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
static_assert(sizeof(CUjit_option) == sizeof(int));

// As libcuda.cc numbers them, and so as the runtime must.
static_assert(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK == 1);
static_assert(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK == 8);
static_assert(CU_DEVICE_ATTRIBUTE_WARP_SIZE == 10);
static_assert(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT == 16);
static_assert(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR == 75);
static_assert(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR == 76);

}  // namespace
}  // namespace tilery::runtime::cuda
