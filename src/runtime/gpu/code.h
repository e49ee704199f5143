// A model's kernels for one GPU target, as an artifact stores them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/bytes.h"

namespace tilery::runtime {

inline constexpr int kGpuCodeVersion = 1;

// Every buffer that a grid is given starts at a multiple of this.
inline constexpr size_t kGpuAlignment = 256;

// What a driver loads at once.
struct GpuImage {
  // cuda: a cubin.  rocm: a code object.  vulkan: SPIR-V whose entry is "main".  opencl: source.
  // sycl: a shared library.  vta: a vta::Program.
  std::string contents;
  std::string portable;  // for devices that cannot load `contents`: PTX on CUDA, and otherwise empty
};

// A function that runs on a line of blocks, each a line of `threads` threads. It takes buffers and then int64
// scalars:
//
//   cuda, rocm  void name(T* buffer..., long long scalar...)
//   opencl      void name((global char* memory, ulong offset)..., long scalar...)
//   vulkan      Buffer i is binding i of set 0. The push constants are 8 bytes each: the number of blocks,
//               and then the scalars. A block's number is y * width + x; those past the last do nothing.
//   sycl        extern "C" void name(sycl::queue*, sycl::event* done, int64_t blocks, void* const* buffers,
//                                    const int64_t* scalars), which submits it and may throw
struct Grid {
  std::string name;
  int64_t image = 0;
  int64_t threads = 1;
  int64_t shared_bytes = 0;  // which the code declares itself
  int64_t buffer_count = 0;
  int64_t scalar_count = 0;
};

struct GpuCode {
  std::string kind;          // "cuda", "rocm", "opencl", "vulkan", "sycl" or "vta"
  std::string architecture;  // "sm_80", "gfx90a", a vendor for SYCL, VTA's model, or empty
  // The types that it computes in, of those that a device may lack: "float64", "int64", "int16" and "int8".
  std::vector<std::string> types;
  int64_t largest_buffer = 0;  // in bytes, that the plan lets a grid have; zero if it sets no limit
  std::vector<GpuImage> images;
  std::vector<Grid> grids;
};

std::string serialize(const GpuCode& code);
GpuCode parse_gpu_code(Bytes bytes);

}  // namespace tilery::runtime
