// The functions of the OpenCL loader that Tilery calls.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace tilery::runtime::opencl {

// clang-format off
#define TILERY_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram) X(clCreateBuffer) X(clCreateCommandQueue) X(clCreateContext) X(clCreateKernel) \
  X(clCreateProgramWithBinary) X(clCreateProgramWithSource) X(clEnqueueCopyBuffer) \
  X(clEnqueueNDRangeKernel) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clFinish) X(clGetDeviceIDs) \
  X(clGetDeviceInfo) X(clGetEventProfilingInfo) X(clGetKernelInfo) X(clGetPlatformIDs) \
  X(clGetProgramBuildInfo) X(clGetProgramInfo) X(clReleaseCommandQueue) X(clReleaseEvent) \
  X(clReleaseKernel) X(clReleaseMemObject) X(clReleaseProgram) X(clSetKernelArg)
// clang-format on

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define TILERY_DECLARE(function) decltype(&::function) function;
  TILERY_OPENCL_FUNCTIONS(TILERY_DECLARE)
#undef TILERY_DECLARE
};

inline constexpr std::string_view kHowToInstall =
    "install your GPU's OpenCL driver and ocl-icd-libopencl1, or pocl-opencl-icd to run on the CPU";

// Opens the loader, the first time.
const Api& api();

// Throws unless the status is success.
void check(cl_int status, std::string_view call);

#define TILERY_OPENCL_CALL(function, ...) check(api().function(__VA_ARGS__), #function)

// For the functions that return an object, and take the status last.
#define TILERY_OPENCL_CREATE(function, ...)               \
  [&] {                                                   \
    cl_int status = CL_SUCCESS;                           \
    auto* created = api().function(__VA_ARGS__, &status); \
    check(status, #function);                             \
    return created;                                       \
  }()

// Releasing fails only for a bad handle, and a destructor could not report it.
struct Release {
  void operator()(cl_command_queue queue) const { api().clReleaseCommandQueue(queue); }
  void operator()(cl_event event) const { api().clReleaseEvent(event); }
  void operator()(cl_kernel kernel) const { api().clReleaseKernel(kernel); }
  void operator()(cl_program program) const { api().clReleaseProgram(program); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

template <class T>
T device_number(cl_device_id device, cl_device_info what) {
  T value{};
  TILERY_OPENCL_CALL(clGetDeviceInfo, device, what, sizeof value, &value, nullptr);
  return value;
}

std::string device_text(cl_device_id device, cl_device_info what);

}  // namespace tilery::runtime::opencl
