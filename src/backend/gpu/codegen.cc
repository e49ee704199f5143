#include "backend/gpu/codegen.h"

#include "backend/gpu/toolchain/toolchain.h"
#include "loop/grid/lower.h"
#include "loop/walk.h"
#include "support/error.h"

namespace tilery::gpu {
namespace {

void check_limits(const GridSource& source, const target::GpuTarget& target) {
  const auto require = [&](int64_t needed, int64_t most, std::string_view what, std::string_view option) {
    if (needed > most)
      throw unsupported("it needs {} {}, but the target {} has {} (see its option {})", needed, what,
                        target.name(), most, option);
  };
  const runtime::Grid& grid = source.grid;
  require(grid.threads, target.threads, "threads in a block", "max_num_threads");
  require(grid.shared_bytes, target.shared_bytes, "bytes of shared memory", "max_shared_memory_per_block");
  if (grid.buffer_count > target.most_buffers || grid.scalar_count > target.most_scalars)
    throw unsupported("it takes {} tensors and {} sizes, but the target {} allows {} and {}",
                      grid.buffer_count, grid.scalar_count, target.name(), target.most_buffers,
                      target.most_scalars);
  if (source.uses_tensor_cores && !target.has_tensor_cores)
    throw unsupported("it uses tensor cores, which need CUDA's sm_80 or later, and the target is {}",
                      target.name());
  for (const std::string& type : target.lacking_types) {
    if (!source.types.contains(type)) continue;
    throw unsupported("it needs {}, which the target {} lacks; pin it to the CPU{}", type, target.name(),
                      type == "int64" ? ", or give symbolic sizes a range" : "");
  }
}

}  // namespace

loop::Lowered lower(loop::Function scheduled, const target::GpuTarget& target,
                    const loop::PassObserver& observe) {
  if (has_plain_loops(scheduled)) throw unsupported("it runs one step after another, which a GPU cannot");
  return lower_to_grids(std::move(scheduled), {target.warp_size, dialect_of(target.kind).converts_float16},
                        observe);
}

std::vector<GridSource> print(const loop::Function& lowered, const target::GpuTarget& target) {
  std::vector<GridSource> grids = print_grids(lowered, dialect_of(target.kind));
  for (const GridSource& grid : grids) check_limits(grid, target);
  return grids;
}

runtime::GpuImage compile(const std::string& source, const target::GpuTarget& target) {
  if (target.kind == "cuda")
    return compile_cuda(source, target.architecture == target::kGuessedCudaArchitecture
                                    ? oldest_cuda_architecture()
                                    : target.architecture);
  if (target.kind == "rocm") return compile_hip(source, target.architecture);
  if (target.kind == "vulkan") return compile_glsl(source);
  if (target.kind == "sycl") return compile_sycl(source, target.vendor, target.architecture);
  return {source};  // OpenCL's driver is its compiler
}

}  // namespace tilery::gpu
