// Which of a plan's virtual devices holds each of its buffers and pools.
#pragma once

#include <span>

#include "runtime/bytecode.h"
#include "runtime/gpu/code.h"

namespace tilery::runtime {

// These give positions in Plan::devices.
inline size_t device_of_buffer(const Function& function, int64_t buffer) {
  return function.buffer_devices.empty() ? 0 : function.buffer_devices[buffer];
}
inline size_t device_of_pool(const Function& function, int64_t pool) {
  return function.pool_devices.empty() ? 0 : function.pool_devices[pool];
}

inline bool is_host(const VirtualDevice& device) { return device.kind == "cpu"; }

// Whether the two differ at most in their scopes and targets.
inline bool are_one_device(const VirtualDevice& a, const VirtualDevice& b) {
  return a.kind == b.kind && (is_host(a) || a.index == b.index);
}

// How many GpuCode the plan refers to.
size_t gpu_code_count(const Plan& plan);

// For a plan that `validate` accepts. Throws unless every kernel gets buffers of its own device, and every
// grid the arguments that it takes.
void validate_placement(const Plan& plan, std::span<const GpuCode> codes);

}  // namespace tilery::runtime
