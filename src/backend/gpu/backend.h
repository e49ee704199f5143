#pragma once

#include "graph/backend.h"
#include "target/gpu_target.h"

namespace tilery::gpu {

class Backend final : public graph::Backend {
 public:
  explicit Backend(target::GpuTarget target) : target_(std::move(target)) {}

  std::string_view name() const override { return target_.kind; }
  // Not what runs as written in plain loops, nor a function or a type that the target lacks.
  bool supports(const graph::Node& node) const override;
  bool supports_arguments(size_t buffers, size_t dims) const override;
  // Both factors of a convolution are then contiguous.
  bool wants_channels_last(const graph::Node&) const override { return true; }
  std::vector<int64_t> winograd_tile(const graph::Node&) const override { return {}; }
  // Only the parts of attention.
  bool wants_chain(graph::Nodes producer, const graph::Value& between, graph::Nodes consumer) const override;

 private:
  target::GpuTarget target_;
};

}  // namespace tilery::gpu
