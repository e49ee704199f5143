#pragma once

#include "runtime/gpu/address_map.h"
#include "runtime/gpu/gpu.h"
#include "runtime/opencl/api.h"

namespace tilery::runtime::opencl {

std::unique_ptr<LoadedCode> load_kernels(cl_context context, cl_device_id device, const GpuCode& code);

// It launches what `load_kernels` gave. The buffers in `addresses` are of the type cl_mem.
std::unique_ptr<Stream> new_queue(cl_context context, cl_device_id device, const AddressMap& addresses);

}  // namespace tilery::runtime::opencl
