// The host program as loop IR, which compiles to code that needs no runtime.
#pragma once

#include "loop/ir.h"
#include "plan/pools.h"

namespace tilery::plan {

struct StandaloneOptions {
  std::string function_name;
  std::vector<std::string> constants;  // symbols, by Weight::index
  std::vector<Pool> pools;
  int64_t alignment;
};

struct Standalone {
  // Its buffers are the entry's inputs, its outputs, the shape of each output that has no fixed one, and each
  // pool that is not empty. All but the shapes are bytes. Its dims are those of `dimensions_of`.
  loop::Function function;
  std::vector<std::string> checks;  // status i + 1 means checks[i]
  std::vector<Pool> pools;
  std::vector<std::string> devices;  // the back ends whose handles it takes, in place of threads
  int64_t live_bytes = 0;            // see PoolLayout
  int64_t scratch_bytes = 0;         // for each worker
};

bool has_fixed_shape(const Tensor& tensor);

// Every tensor has room for its largest size. Throws Unsupported if there is none, or no room.
Standalone lower_standalone(const Entry& entry, const StandaloneOptions& options);

// A program that only calls that function, by which the VM can run it.
Program program_calling(const Standalone& standalone, const Entry& original);

}  // namespace tilery::plan
