#include "driver/gpu_library.h"

#include "backend/gpu/codegen.h"
#include "support/bytes.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::driver {

GpuLibrary::GpuLibrary(const target::GpuTarget& target, Journal& journal)
    : target_(target),
      dialect_(target.vta ? nullptr : &gpu::dialect_of(target.kind)),
      journal_(journal),
      code_{.kind = target.kind,
            .architecture = target.vendor.empty() ? target.architecture : target.vendor,
            .largest_buffer = target.largest_buffer} {}

int64_t GpuLibrary::add(const gpu::GridSource& grid, const std::filesystem::path& folder) {
  if (!dialect_) {
    code_.grids.emplace_back(grid.grid).image = std::ssize(code_.images);
    code_.images.push_back({grid.function});
    return std::ssize(code_.grids) - 1;
  }
  if (functions_.empty() || dialect_->compiles_grids_apart()) functions_.emplace_back();
  if (dialect_->compiles_grids_apart())
    binaries_.push_back(folder / fmt::format("{}.{}", grid.grid.name, dialect_->binary_extension));
  functions_.back() += grid.function + "\n";
  code_.grids.emplace_back(grid.grid).image = std::ssize(functions_) - 1;
  for (const std::string& type : grid.types) add_once(code_.types, type);
  if (journal_.dumps())
    journal_.dump(folder / fmt::format("{}.{}", grid.grid.name, dialect_->extension),
                  file_of(*dialect_, grid.function));
  return std::ssize(code_.grids) - 1;
}

runtime::GpuCode GpuLibrary::compile(std::string_view phase, double done_after, CodeCache* cache) {
  if (!dialect_) return std::move(code_);
  const auto key_of = [&](size_t i) { return target_.name() + functions_[i]; };
  code_.images.resize(functions_.size());
  journal_.parallel_phase(phase, done_after, functions_.size(), [&](size_t i) {
    code_.images[i] = cache && cache->contains(key_of(i))
                          ? runtime::parse_gpu_code(cache->at(key_of(i))).images.at(0)
                          : gpu::compile(file_of(*dialect_, functions_[i]), target_);
    if (journal_.dumps() && dialect_->compiles_grids_apart())
      journal_.dump(binaries_[i], code_.images[i].contents);
  });
  for (size_t i = 0; cache && i < functions_.size(); ++i) {
    const std::string packed = serialize(runtime::GpuCode{.kind = code_.kind, .images = {code_.images[i]}});
    cache->try_emplace(key_of(i), bytes_of(packed).begin(), bytes_of(packed).end());
  }
  return std::move(code_);
}

}  // namespace tilery::driver
