#include "runtime/gpu/gpu.h"
#include "support/error.h"

namespace tilery::runtime {

std::vector<const Gpu*> find_rocm_gpus() { throw unsupported("this runtime has no rocm driver"); }

}  // namespace tilery::runtime
