#pragma once

#include "runtime/vulkan/context.h"

namespace tilery::runtime::vulkan {

struct Pipeline {
  const Grid* grid;
  Owned<VkDescriptorSetLayout> bindings;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> handle;
};

struct Pipelines final : LoadedCode {
  Pipelines(const Context& context, const GpuCode& code);

  std::vector<Pipeline> by_grid;
};

}  // namespace tilery::runtime::vulkan
