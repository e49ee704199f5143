#include "runtime/gpu/gpu.h"
#include "support/error.h"

namespace tilery::runtime {

std::vector<const Gpu*> find_vulkan_gpus() { throw unsupported("this runtime has no vulkan driver"); }

}  // namespace tilery::runtime
