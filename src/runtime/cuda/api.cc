#include "runtime/cuda/api.h"

#include "support/error.h"

namespace tilery::runtime::cuda {
namespace {

std::string_view meaning_of(Status status) {
  switch (status) {
    case kOutOfMemory: return "out of memory";
    case kStubLibrary: return "the library that was found is the toolkit's stub, and not the driver";
    case kInvalidImage: return "the code is damaged, or too new for the driver";
    case kNoBinaryForGpu: return "the code is for another architecture";
    case kUnsupportedPtxVersion: return "the driver is older than the NVRTC that compiled the code";
    case kNotFound: return "the code has no such kernel";
    case kLaunchOutOfResources: return "the kernel needs more registers than a block has";
    case kLaunchTimeout: return "a kernel ran for longer than a GPU with a display allows";
    case kIllegalAddress:
    case kMisalignedAddress:
    case kLaunchFailed: return "a kernel faulted, and this process cannot use the device again";
    case kDriverMismatch: return "the driver's library and its kernel module are of different versions";
    default: return "the driver refused it";
  }
}

}  // namespace

Api::Api(const SharedLibrary& library, Vendor vendor) {
#define TILERY_BIND(member, in_cuda, in_hip, ...) \
  member.bind(library, vendor == Vendor::Nvidia ? #in_cuda : #in_hip);
  TILERY_CUDA_FUNCTIONS(TILERY_BIND)
  try {
    TILERY_CUDA_GRAPH_FUNCTIONS(TILERY_BIND)
  } catch (const Error&) {
    has_graphs = false;
  }
#undef TILERY_BIND
}

void Api::check(Status status, std::string_view call) const {
  if (status == kSuccess) return;
  forget_failure();
  const char* name = name_of(status);
  throw unsupported("{} failed: {} ({})", call, meaning_of(status),
                    name ? name : fmt::format("error {}", status));
}

}  // namespace tilery::runtime::cuda
