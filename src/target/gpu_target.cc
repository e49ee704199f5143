#include "target/gpu_target.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "runtime/gpu/gpu.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::target {
namespace {

constexpr int64_t kMostThreads = 1024;
// What OpenCL's and Vulkan's specifications promise.
constexpr int64_t kLeastSharedBytes = 16 << 10;
constexpr int64_t kLeastVulkanBuffer = 128 << 20;
constexpr int64_t kLeastPushConstants = 128;
// CUDA has more only for memory that is sized at the launch.
constexpr int64_t kCudaSharedBytes = 48 << 10;
constexpr int64_t kTypicalMultiprocessors = 16;
constexpr int64_t kTypicalVulkanBuffers = 16;
constexpr int64_t kMostArguments = 256;
constexpr std::array<std::string_view, 4> kOptionalTypes{"float64", "int64", "int16", "int8"};

int64_t at_least(const Target& target, std::string_view option, int64_t otherwise, int64_t least) {
  const int64_t value = target.get(option, otherwise);
  if (value < least) throw invalid_input("the option '{}' must be at least {}, not {}", option, least, value);
  return value;
}

void describe_cuda(const Target& target, GpuTarget& gpu) {
  gpu.architecture = target.get<std::string>("arch");
  int generation = 0;
  std::from_chars(gpu.architecture.data() + 3, gpu.architecture.data() + gpu.architecture.size(), generation);
  gpu.shared_bytes =
      std::min(at_least(target, "max_shared_memory_per_block", kCudaSharedBytes, 0), kCudaSharedBytes);
  gpu.warp_size = 32;
  gpu.multiprocessors = generation == 90 ? 132 : generation == 80 ? 108 : 64;
  gpu.has_tensor_cores = generation >= 80;
  gpu.rounds_to_tf32 = target.get<bool>("tf32");
  if (gpu.rounds_to_tf32 && !gpu.has_tensor_cores)
    throw unsupported("TF32 needs sm_80 or later, and this is {}", gpu.architecture);
}

void describe_rocm(const Target& target, GpuTarget& gpu) {
  gpu.architecture = target.get<std::string>("mcpu");
  // From gfx10 on, the compiler makes wavefronts of 32.
  gpu.warp_size = gpu.architecture.starts_with("gfx1") ? 32 : 64;
  gpu.multiprocessors = 104;
}

void describe_vulkan(const Target& target, GpuTarget& gpu) {
  gpu.threads = std::min(gpu.threads, at_least(target, "max_block_size_x", kMostThreads, 1));
  // A shader's indices have 32 bits.
  gpu.largest_buffer =
      std::min<int64_t>(at_least(target, "max_storage_buffer_range", kLeastVulkanBuffer, 1), INT32_MAX);
  gpu.most_buffers = at_least(target, "max_per_stage_descriptor_storage_buffer", kTypicalVulkanBuffers, 4);
  gpu.most_scalars = at_least(target, "max_push_constants_size", kLeastPushConstants, 16) / 8 - 1;
  for (const char* bits : {"8", "16"}) {
    if (!target.get(fmt::format("supports_{}bit_buffer", bits), true))
      add_once(gpu.lacking_types, fmt::format("int{}", bits));
  }
}

void describe_sycl(const Target& target, GpuTarget& gpu) {
  gpu.vendor = target.get<std::string>("vendor", "intel");
  gpu.architecture = target.get<std::string>("arch");
  if (!has(std::array{"intel", "nvidia", "amd"}, gpu.vendor))
    throw invalid_input("the option 'vendor' is '{}', but can only be 'intel', 'nvidia' or 'amd'",
                        gpu.vendor);
  if (gpu.vendor == "amd" && gpu.architecture.empty())
    throw invalid_input("-vendor=amd needs an architecture, such as -arch=gfx90a");
}

void describe_vta(const Target& target, GpuTarget& gpu) {
  gpu.architecture = target.get<std::string>("model");
  gpu.vta = {runtime::vta::config_of_model(gpu.architecture), target.get<bool>("virtual-threads"),
             target.get<bool>("tokens")};
  check_widths(gpu.vta->config);
  gpu.threads = gpu.multiprocessors = 1;
  gpu.shared_bytes = 0;
}

}  // namespace

std::string GpuTarget::name() const {
  std::string text = kind;
  for (const std::string& part : {vendor, architecture}) text += part.empty() ? "" : "-" + part;
  return text;
}

bool is_gpu(const Target& target) { return has(runtime::kGpuKinds, target.kind->name); }

GpuTarget gpu_target(const Target& target) {
  const int64_t threads =
      std::min({at_least(target, "max_num_threads", kMostThreads, 1),
                at_least(target, "max_threads_per_block", kMostThreads, 1), kMostThreads});
  GpuTarget gpu{.kind = std::string(target.kind->name),
                .threads = threads,
                .shared_bytes = at_least(target, "max_shared_memory_per_block", kLeastSharedBytes, 0),
                .multiprocessors = kTypicalMultiprocessors,
                .most_buffers = kMostArguments,
                .most_scalars = kMostArguments / 2};
  for (const std::string_view type : kOptionalTypes) {
    if (!target.get(fmt::format("supports_{}", type), true)) gpu.lacking_types.emplace_back(type);
  }
  if (gpu.kind == "cuda") describe_cuda(target, gpu);
  if (gpu.kind == "rocm") describe_rocm(target, gpu);
  if (gpu.kind == "vulkan") describe_vulkan(target, gpu);
  if (gpu.kind == "sycl") describe_sycl(target, gpu);
  if (gpu.kind == "vta") describe_vta(target, gpu);
  if (gpu.kind == "opencl") {
    // A buffer takes two arguments.
    const int64_t arguments = at_least(target, "max_function_args", kMostArguments, 16);
    gpu.most_scalars = arguments / 4;
    gpu.most_buffers = (arguments - gpu.most_scalars) / 2;
  }
  gpu.threads = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(gpu.threads)));
  gpu.multiprocessors = at_least(target, "multiprocessors", gpu.multiprocessors, 1);
  return gpu;
}

void ask_gpu(Target& target, int64_t index) {
  const std::string_view kind = target.kind->name;
  const runtime::GpuProperties& device =
      runtime::as_gpu(runtime::device_named(fmt::format("{}:{}", kind, index)))->properties();
  const auto offer = [&](const std::string& option, const Value& value) {
    if (std::ranges::count(target.kind->options, option, &Option::name) > 0)
      target.attributes.try_emplace(option, value);
  };
  offer("model", device.name);
  offer("max_num_threads", device.threads_per_block);
  offer("max_threads_per_block", device.threads_per_block);
  offer("max_shared_memory_per_block", device.shared_bytes_per_block);
  offer("thread_warp_size", device.warp_size);
  offer("max_storage_buffer_range", device.largest_buffer);
  if (device.multiprocessors > 0) offer("multiprocessors", device.multiprocessors);
  if (!device.architecture.empty())
    offer(kind == "cuda" ? "arch" : kind == "rocm" ? "mcpu" : "vendor", device.architecture);
  for (const std::string_view type : kOptionalTypes)
    offer(fmt::format("supports_{}", type), has(device.types, type));
}

}  // namespace tilery::target
