#include "runtime/vulkan/pipelines.h"

#include <algorithm>

#include "runtime/vulkan/spirv.h"
#include "support/error.h"

namespace tilery::runtime::vulkan {
namespace {

uint32_t constant_bytes(const Grid& grid) { return sizeof(int64_t) * (1 + grid.scalar_count); }

void check_arguments(const Adapter& adapter, const Grid& grid) {
  const VkPhysicalDeviceLimits& limits = adapter.general.limits;
  const uint32_t most_buffers =
      std::min({limits.maxPerStageDescriptorStorageBuffers, limits.maxDescriptorSetStorageBuffers,
                limits.maxPerStageResources});
  if (grid.buffer_count > most_buffers) {
    throw unsupported("it needs {} buffers, but {} allows {}", grid.buffer_count, adapter.properties.name,
                      most_buffers);
  }
  if (constant_bytes(grid) > limits.maxPushConstantsSize) {
    throw unsupported("it needs {} bytes of push constants, but {} allows {}", constant_bytes(grid),
                      adapter.properties.name, limits.maxPushConstantsSize);
  }
}

// Unless asked, a driver may assume that there is no NaN or infinity, and flush subnormals. It may be asked
// only for what it offers, so this cannot be done when compiling.
void ask_for_exact_floats(Spirv& module, const VkPhysicalDeviceFloatControlsProperties& offered) {
  if (offered.shaderSignedZeroInfNanPreserveFloat32) module.preserve_special_values(32);
  if (offered.shaderSignedZeroInfNanPreserveFloat64) module.preserve_special_values(64);
  const auto independence = offered.denormBehaviorIndependence;
  if (offered.shaderDenormPreserveFloat32 && independence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE) {
    module.preserve_subnormals(32);
  }
  if (offered.shaderDenormPreserveFloat64 && independence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL) {
    module.preserve_subnormals(64);
  }
}

Owned<VkShaderModule> create_shader(const Context& context, const GpuImage& image) {
  Spirv module(image.contents);
  ask_for_exact_floats(module, context.adapter().float_controls);
  const VkShaderModuleCreateInfo info{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                      .codeSize = module.words().size_bytes(),
                                      .pCode = module.words().data()};
  return TILERY_VULKAN_CREATE(ShaderModule, context.device(), info);
}

Owned<VkDescriptorSetLayout> create_bindings(VkDevice device, uint32_t count) {
  std::vector<VkDescriptorSetLayoutBinding> bindings(count);
  for (uint32_t i = 0; i < count; ++i)
    bindings[i] = {i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  const VkDescriptorSetLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                             .bindingCount = count,
                                             .pBindings = bindings.data()};
  return TILERY_VULKAN_CREATE(DescriptorSetLayout, device, info);
}

Pipeline create_pipeline(const Context& context, const Grid& grid, const GpuImage& image) {
  check_arguments(context.adapter(), grid);
  VkDevice device = context.device();
  Pipeline pipeline{.grid = &grid, .bindings = create_bindings(device, grid.buffer_count)};

  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, constant_bytes(grid)};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &*pipeline.bindings,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &constants};
  pipeline.layout = TILERY_VULKAN_CREATE(PipelineLayout, device, layout);

  const auto shader = create_shader(context, image);
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = *shader,
                .pName = "main"},
      .layout = *pipeline.layout};
  VkPipeline handle{};
  TILERY_VULKAN_CALL(vkCreateComputePipelines, device, VK_NULL_HANDLE, 1, &info, nullptr, &handle);
  pipeline.handle = {device, handle, api().vkDestroyPipeline};
  return pipeline;
}

}  // namespace

Pipelines::Pipelines(const Context& context, const GpuCode& code) {
  for (const Grid& grid : code.grids) {
    try {
      by_grid.push_back(create_pipeline(context, grid, code.images[grid.image]));
    } catch (const Error& error) {
      throw error.within(fmt::format("the grid '{}'", grid.name));
    }
  }
}

}  // namespace tilery::runtime::vulkan
