#pragma once

#include <string>

#include "runtime/opencl/api.h"

namespace tilery::runtime::opencl {

// From the cache, if it is there. Source that the driver rejects is an error that shows its log.
Owned<cl_program> build_program(cl_context context, cl_device_id device, const std::string& source);

}  // namespace tilery::runtime::opencl
