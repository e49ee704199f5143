#pragma once

#include <cstddef>

namespace tilery::runtime {

// How many times any thread has called operator new.
size_t allocation_count();

}  // namespace tilery::runtime
