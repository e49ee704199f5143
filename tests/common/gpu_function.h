#pragma once

#include "backend/gpu/codegen.h"
#include "common/tensors.h"
#include "runtime/gpu/gpu.h"
#include "support/error.h"
#include "support/lists.h"
#include "target/parse.h"

namespace tilery::test {

inline target::GpuTarget gpu_named(std::string_view spelling) {
  return target::gpu_target(target::parse(spelling));
}

// A function compiled for the first device of a target's kind, and loaded.
class GpuFunction {
 public:
  GpuFunction(const loop::Function& function, const target::GpuTarget& target)
      : device_(*runtime::as_gpu(runtime::device_named(target.kind))),
        lowered_(gpu::lower(function, target)),
        grids_(gpu::print(lowered_.function, target)),
        code_{.kind = target.kind} {
    for (const gpu::GridSource& grid : grids_) {
      code_.grids.emplace_back(grid.grid).image = std::ssize(code_.images);
      code_.images.push_back(gpu::compile(file_of(gpu::dialect_of(target.kind), grid.function), target));
    }
    loaded_ = device_.load(code_);
  }

  const std::vector<gpu::GridSource>& grids() const { return grids_; }

  Tensors operator()(Tensors tensors, std::span<const int64_t> dims = {}) const {
    const loop::Function& function = lowered_.function;
    // NaN, so that a read of what was never written shows, as does a write past the end.
    const Tensor guard(runtime::kGpuAlignment, std::byte{0xFF});
    for (const expr::Buffer& output : function.outputs)
      tensors.emplace_back(evaluate(size_in_bytes(output), function, dims), guard[0]);
    std::vector<std::shared_ptr<std::byte>> memory;
    for (Tensor& tensor : tensors) {
      tensor = concatenated(tensor, guard);
      memory.push_back(device_.allocate(tensor.size(), runtime::kGlobalScope));
      device_.upload(memory.back().get(), tensor.data(), tensor.size());
    }
    launch(memory, dims);

    Tensors outputs;
    for (size_t i = function.inputs.size(); i < tensors.size(); ++i) {
      device_.download(tensors[i].data(), memory[i].get(), tensors[i].size());
      const auto end = tensors[i].end() - std::ssize(guard);
      EXPECT_TRUE(std::equal(end, tensors[i].end(), guard.begin())) << "a write past the end of buffer " << i;
      if (i + lowered_.workspaces < tensors.size()) outputs.emplace_back(tensors[i].begin(), end);
    }
    return outputs;
  }

 private:
  void launch(const std::vector<std::shared_ptr<std::byte>>& memory, std::span<const int64_t> dims) const {
    const std::unique_ptr<runtime::Stream> stream = device_.new_stream();
    for (size_t i = 0; i < grids_.size(); ++i) {
      std::vector<void*> buffers;
      for (const int64_t position : grids_[i].buffers) buffers.push_back(memory[position].get());
      if (const int64_t blocks = evaluate(grids_[i].blocks, lowered_.function, dims); blocks > 0)
        stream->launch(*loaded_, i, blocks, buffers, dims);
    }
    stream->synchronize();
  }

  const runtime::Gpu& device_;
  loop::Lowered lowered_;
  std::vector<gpu::GridSource> grids_;
  runtime::GpuCode code_;
  std::unique_ptr<runtime::LoadedCode> loaded_;
};

}  // namespace tilery::test
