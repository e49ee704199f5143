// The compilers from GPU source to what a driver loads. Each is found when it is first used.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/gpu/code.h"

namespace tilery::gpu {

// Any thread may call these. A missing compiler, or an architecture that it does not know, is Unsupported,
// and the message says what to install. Source that it rejects is an internal error that shows its log.
// None of them contracts or reorders arithmetic on floats, or flushes subnormals.

// CUDA C++ that includes no header. `architecture` is such as "sm_90a".
runtime::GpuImage compile_cuda(const std::string& source, const std::string& architecture);
// The oldest that this NVRTC compiles for.
std::string oldest_cuda_architecture();
// HIP that includes no header and calls no library. `architecture` is such as "gfx90a".
runtime::GpuImage compile_hip(const std::string& source, const std::string& architecture);
// A compute shader for Vulkan 1.1.
runtime::GpuImage compile_glsl(const std::string& source);
// `vendor` is "intel", "nvidia" or "amd", and `architecture` may be empty unless that is "amd".
runtime::GpuImage compile_sycl(const std::string& source, const std::string& vendor,
                               const std::string& architecture);

// Where a CUDA toolkit may be: those that the user names, the system's, and the cache's.
std::vector<std::filesystem::path> cuda_folders();

// These name the compiler for the user. `kind` is one of runtime::kGpuKinds.
std::string find_compiler(std::string_view kind);
std::string describe_nvrtc();
std::string describe_hip_clang();

}  // namespace tilery::gpu
