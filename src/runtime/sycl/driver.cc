#include "runtime/gpu/gpu.h"
#include "support/error.h"

namespace tilery::runtime {

std::vector<const Gpu*> find_sycl_gpus() { throw unsupported("this runtime has no sycl driver"); }

}  // namespace tilery::runtime
