// The calling convention between the runtime and generated CPU code. Artifacts depend on it.
#pragma once

#include <cstdint>

namespace tilery {

// Runs iterations [begin, end) of a parallel loop. `scratch` belongs to the calling worker, is aligned to
// 64 bytes, and has the size that the kernel asked for.
using KernelTask = int32_t (*)(void* closure, int64_t begin, int64_t end, void* scratch);

struct KernelContext {
  // Covers [0, count) with calls of `task`, and returns zero or one of their non-zero statuses. `count` may
  // be zero. Parallel loops do not nest.
  int32_t (*parallel_for)(const KernelContext* context, KernelTask task, void* closure, int64_t count);
};

// Returns zero, or i + 1 when the kernel's check number i failed. Buffers are dense and row-major, need only
// their elements' alignment, and do not overlap any that the kernel writes.
using KernelFunction = int32_t (*)(void* const* buffers, const int64_t* dims, const KernelContext* context);

}  // namespace tilery
