#include "runtime/opencl/program.h"

#include "runtime/opencl/binary_cache.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::runtime::opencl {
namespace {

std::string options_for(cl_device_id device) {
  // Some drivers print their warnings on the process's stderr.
  std::string options = "-cl-std=CL1.2 -w";
  if (device_number<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
      CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) {
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  return options;
}

std::string log_of(cl_program program, cl_device_id device) {
  size_t size = 0;
  TILERY_OPENCL_CALL(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size, '\0');
  TILERY_OPENCL_CALL(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  return std::string(trimmed(log.c_str()));
}

// Empty if the driver gives none.
std::string binary_of(cl_program program) {
  size_t size = 0;
  if (api().clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS)
    return "";
  std::string binary(size, '\0');
  char* start = binary.data();
  const cl_int status =
      api().clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, static_cast<void*>(&start), nullptr);
  return status == CL_SUCCESS ? binary : "";
}

// Null if the driver no longer takes it.
Owned<cl_program> from_binary(cl_context context, cl_device_id device, const std::string& binary,
                              const std::string& options) {
  const size_t size = binary.size();
  const auto* start = reinterpret_cast<const unsigned char*>(binary.data());
  cl_int status = CL_SUCCESS;
  Owned<cl_program> program(
      api().clCreateProgramWithBinary(context, 1, &device, &size, &start, nullptr, &status));
  if (status == CL_SUCCESS)
    status = api().clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr);
  return status == CL_SUCCESS ? std::move(program) : nullptr;
}

Owned<cl_program> from_source(cl_context context, cl_device_id device, const std::string& source,
                              const std::string& options) {
  const char* start = source.c_str();
  Owned<cl_program> program(TILERY_OPENCL_CREATE(clCreateProgramWithSource, context, 1, &start, nullptr));
  const cl_int status = api().clBuildProgram(program.get(), 1, &device, options.c_str(), nullptr, nullptr);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    throw unsupported("the OpenCL driver of {} cannot compile the kernels:\n{}",
                      device_text(device, CL_DEVICE_NAME), log_of(program.get(), device));
  }
  check(status, "clBuildProgram");
  return program;
}

}  // namespace

Owned<cl_program> build_program(cl_context context, cl_device_id device, const std::string& source) {
  const std::string options = options_for(device);
  // PoCL has a cache of its own, and compiles every kernel a second time to give a binary.
  if (lower_case(device_text(device, CL_DEVICE_VERSION)).find("pocl") != std::string::npos) {
    return from_source(context, device, source, options);
  }

  std::string key;
  for (const cl_device_info what : {CL_DEVICE_VENDOR, CL_DEVICE_NAME, CL_DEVICE_VERSION, CL_DRIVER_VERSION}) {
    key += device_text(device, what) + "\n";
  }
  key += options + "\n" + source;

  if (const auto binary = cached_binary(key)) {
    if (auto program = from_binary(context, device, *binary, options)) return program;
  }
  auto program = from_source(context, device, source, options);
  if (const std::string binary = binary_of(program.get()); !binary.empty()) cache_binary(key, binary);
  return program;
}

}  // namespace tilery::runtime::opencl
