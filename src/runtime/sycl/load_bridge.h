#pragma once

#include "runtime/sycl/bridge.h"

namespace tilery::runtime::sycl_driver {

// Opens $TILERY_SYCL_BRIDGE, or else the bridge in the cache folder, which it builds if it is not there. That
// loads SYCL's libraries, which a model's kernels then find by name.
const Bridge& load_bridge();

}  // namespace tilery::runtime::sycl_driver
