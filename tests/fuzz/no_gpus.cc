// The fuzzers run on a machine with no GPU, whatever drivers it has.
#include "runtime/gpu/gpu.h"

namespace tilery::runtime {

std::vector<const Gpu*> find_cuda_gpus() { return {}; }
std::vector<const Gpu*> find_rocm_gpus() { return {}; }
std::vector<const Gpu*> find_opencl_gpus() { return {}; }
std::vector<const Gpu*> find_vulkan_gpus() { return {}; }
std::vector<const Gpu*> find_sycl_gpus() { return {}; }
std::vector<const Gpu*> find_vta_gpus() { return {}; }

}  // namespace tilery::runtime
