#pragma once

#include "runtime/cuda/api.h"

namespace tilery::runtime::cuda {

// Starts the library. The result is empty if it finds no device.
std::vector<const Gpu*> list_devices(const Api& api);

}  // namespace tilery::runtime::cuda
