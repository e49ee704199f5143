#include "backend/gpu/toolchain/toolchain.h"
#include "runtime/sycl/dpcpp.h"
#include "support/error.h"

namespace tilery::gpu {

std::string find_compiler(std::string_view kind) {
  if (kind == "cuda") return describe_nvrtc();
  if (kind == "rocm") return describe_hip_clang();
  if (kind == "vulkan") return "glslang, which is built in";
  if (kind == "sycl") return "DPC++ at " + runtime::sycl_driver::find_dpcpp().native();
  if (kind == "vta") return "Tilery's own back end";
  TILERY_ASSERT(kind == "opencl");
  return "the device's driver, when the model is loaded";
}

}  // namespace tilery::gpu
