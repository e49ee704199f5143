// Memory for a program that allocates nothing: each temporary has a fixed place in one of the caller's pools.
#pragma once

#include <map>

#include "plan/bounds.h"

namespace tilery::plan {

struct Pool {
  std::string name;
  int64_t limit = INT64_MAX;
  int64_t size = 0;  // that is used
};

struct Address {
  size_t pool;
  int64_t offset;
};

struct PoolLayout {
  std::vector<Pool> pools;
  std::map<TensorId, Address> tensors;
  std::map<const KernelCall*, Address> scratch;  // for one worker
  // The most that is live at once, without the kernels' own temporaries. No layout needs less.
  int64_t live_bytes = 0;
};

// Places the temporaries and results that own their memory, except those in `elsewhere`. Pools are tried in
// order. If they are too small, the Unsupported error lists the largest live tensors.
PoolLayout lay_out_pools(const Entry& entry, const Bounds& bounds, const std::vector<TensorId>& elsewhere,
                         std::vector<Pool> pools, int64_t alignment);

// "the pools 'sram' (32768 bytes), 'dram' (1048576 bytes)"
std::string limits_text(const std::vector<Pool>& pools);

}  // namespace tilery::plan
