#include "runtime/gpu/gpu.h"
#include "support/error.h"

namespace tilery::runtime {

std::vector<const Gpu*> find_cuda_gpus() { throw unsupported("this runtime has no cuda driver"); }

}  // namespace tilery::runtime
