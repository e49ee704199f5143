// GLSL to SPIR-V, in this process.

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>

#include <mutex>

#include "backend/gpu/toolchain/toolchain.h"
#include "runtime/vulkan/spirv.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::gpu {
namespace {

constexpr int kDialectVersion = 100;  // of Vulkan's GLSL
constexpr int kDefaultGlslVersion = 450;
constexpr auto kRules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);

Error rejected(const char* log) {
  return internal_error("glslang cannot compile a kernel:\n{}", trimmed(log));
}

std::vector<uint32_t> translate(const std::string& source) {
  // Its tables of built-in names are shared by all threads, and older versions do not guard them well.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  static const bool is_initialized = glslang::InitializeProcess();
  TILERY_ASSERT(is_initialized);

  glslang::TShader shader(EShLangCompute);
  const char* text = source.c_str();
  shader.setStrings(&text, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, kDialectVersion);
  shader.setEnvClient(glslang::EShClientVulkan, glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, glslang::EShTargetSpv_1_3);
  TBuiltInResource limits = *GetDefaultResources();
  limits.maxComputeWorkGroupSizeX = INT32_MAX;  // the device has the last word, when it loads the code
  if (!shader.parse(&limits, kDefaultGlslVersion, false, kRules)) throw rejected(shader.getInfoLog());

  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(kRules)) throw rejected(program.getInfoLog());
  std::vector<uint32_t> words;
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words);
  return words;
}

std::string_view text_of_words(std::span<const uint32_t> words) { return text_of(std::as_bytes(words)); }

}  // namespace

runtime::GpuImage compile_glsl(const std::string& source) {
  runtime::vulkan::Spirv module(text_of_words(translate(source)));
  module.forbid_contraction();
  return {.contents = std::string(text_of_words(module.words()))};
}

}  // namespace tilery::gpu
