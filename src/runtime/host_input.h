#pragma once

#include "runtime/memory_pool.h"
#include "runtime/tensor.h"

namespace tilery::runtime {

// An input as the CPU's kernels need it: in the host's memory, dense and aligned, and with booleans that are
// 0 or 1. That is the caller's own memory where possible, and otherwise a copy in `spare`.
std::byte* input_on_host(const TensorView& input, MemoryPool& spare);

}  // namespace tilery::runtime
