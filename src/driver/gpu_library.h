#pragma once

#include <filesystem>

#include "backend/gpu/source/grid_printer.h"
#include "driver/code_cache.h"
#include "driver/journal.h"
#include "target/gpu_target.h"

namespace tilery::driver {

// Gathers the grids for one GPU target, and compiles them.
class GpuLibrary {
 public:
  GpuLibrary(const target::GpuTarget& target, Journal& journal);

  // Returns its position in GpuCode::grids. It is dumped in `folder`.
  int64_t add(const gpu::GridSource& grid, const std::filesystem::path& folder);
  // As a phase of the journal. `cache` may be null.
  runtime::GpuCode compile(std::string_view phase, double done_after, CodeCache* cache);

 private:
  const target::GpuTarget& target_;
  const gpu::Dialect* dialect_;  // null for VTA, whose grids are binary already
  Journal& journal_;
  runtime::GpuCode code_;
  std::vector<std::string> functions_;           // of each image
  std::vector<std::filesystem::path> binaries_;  // where they are dumped
};

}  // namespace tilery::driver
