#include "runtime/opencl/api.h"

#include <dlfcn.h>

#include "support/error.h"
#include "support/shared_library.h"
#include "support/text.h"

namespace tilery::runtime::opencl {
namespace {

// A preloaded library comes first, since that is how Oclgrind and tracers take the loader's place.
std::vector<std::string> loader_names() {
  Dl_info owner{};
  const void* preloaded = dlsym(RTLD_DEFAULT, "clGetPlatformIDs");
  if (preloaded && dladdr(preloaded, &owner) != 0) return {owner.dli_fname};
  return {"libOpenCL.so.1", "libOpenCL.so"};
}

Api open_loader() {
  const SharedLibrary library("the OpenCL loader", loader_names(), kHowToInstall);
  Api functions{};
#define TILERY_BIND(function) library.bind(functions.function, #function);
  TILERY_OPENCL_FUNCTIONS(TILERY_BIND)
#undef TILERY_BIND
  return functions;
}

std::string_view meaning_of(cl_int status) {
  switch (status) {
    case CL_DEVICE_NOT_AVAILABLE: return "the device is not available";
    case CL_COMPILER_NOT_AVAILABLE: return "the driver has no compiler";
    case CL_MEM_OBJECT_ALLOCATION_FAILURE: return "out of memory on the device";
    case CL_OUT_OF_RESOURCES: return "the device is out of memory or registers, or a kernel faulted";
    case CL_OUT_OF_HOST_MEMORY: return "out of memory on the host";
    case CL_INVALID_KERNEL_NAME: return "the code has no such kernel";
    case CL_INVALID_WORK_GROUP_SIZE:
      return "the device cannot run this kernel with so many threads in a block";
    case CL_INVALID_GLOBAL_WORK_SIZE: return "the device cannot run so many blocks";
    default: return "the driver refused it";
  }
}

}  // namespace

const Api& api() {
  static const Api functions = open_loader();
  return functions;
}

void check(cl_int status, std::string_view call) {
  if (status != CL_SUCCESS)
    throw unsupported("{} failed: {} (OpenCL error {})", call, meaning_of(status), status);
}

std::string device_text(cl_device_id device, cl_device_info what) {
  size_t size = 0;
  TILERY_OPENCL_CALL(clGetDeviceInfo, device, what, 0, nullptr, &size);
  std::string text(size, '\0');
  TILERY_OPENCL_CALL(clGetDeviceInfo, device, what, size, text.data(), nullptr);
  return std::string(trimmed(text.c_str()));
}

}  // namespace tilery::runtime::opencl
