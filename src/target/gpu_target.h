#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/vta/config.h"
#include "target/target.h"

namespace tilery::target {

struct VtaTarget {
  runtime::vta::Config config;
  bool uses_virtual_threads = true;
  bool inserts_tokens = true;

  bool operator==(const VtaTarget&) const = default;
};

// A target, as the back ends of GPUs and of VTA need it.
struct GpuTarget {
  std::string kind;
  std::string architecture;  // may be empty
  std::string vendor;        // of a SYCL device
  int64_t threads;           // in a block
  int64_t shared_bytes;      // of a block
  int warp_size = 1;         // of the threads that can shuffle
  int64_t multiprocessors;   // to balance work for; the code runs on any number
  bool has_tensor_cores = false;
  bool rounds_to_tf32 = false;
  std::vector<std::string> lacking_types;  // as GpuCode names them
  int64_t largest_buffer = 0;              // in bytes; zero for no limit
  int64_t most_buffers;                    // of a grid
  int64_t most_scalars;
  std::optional<VtaTarget> vta;  // if the kind is "vta"

  // "cuda-sm_80"
  std::string name() const;
  bool operator==(const GpuTarget&) const = default;
};

// CUDA's generation when none is given and there is no device to ask.
inline constexpr const char* kGuessedCudaArchitecture = "sm_50";

bool is_gpu(const Target& target);
GpuTarget gpu_target(const Target& target);

// Adds the options that are not given from that device of the target's kind. Throws Unsupported if it is
// missing.
void ask_gpu(Target& target, int64_t index);

}  // namespace tilery::target
