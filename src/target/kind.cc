#include "target/kind.h"

#include <algorithm>
#include <array>

#include "runtime/gpu/gpu.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/suggest.h"
#include "support/text.h"

namespace tilery::target {
namespace {

using enum Type;
using Options = std::vector<Option>;

Options common_options() {
  return {{"keys", StringList},
          {"libs", StringList},
          {"tag", String},
          {"device", String},
          {"model", String},
          {"from_device", Int, {}, "takes the options that are not given from this device"},
          {"target_device_type", Int}};
}

Options llvm_options() {
  return {{"mtriple", String, {}, "the architecture and system"},
          {"mcpu", String, {}, "the CPU, whose features are used and whose pipeline is scheduled for"},
          {"mattr", StringList, {}, "features to add (+) or take away (-)"},
          {"mfloat-abi", String, {}, "hard; soft is refused"},
          {"mabi", String, {}, "the ABI of Linux, such as lp64d; any other is refused"},
          {"vector-width", Int, {}, "in bits: SVE's length, RISC-V's least, or the widest to use on x86"},
          {"num-cores", Int, {}, "the cores to balance work for"},
          {"l1_cache_size_bytes", Int, {}, "one core's data cache"},
          {"l2_cache_size_bytes", Int, {}, "one core's second cache"},
          {"system-lib", Bool, {}, "a library's functions register themselves with the runtime"},
          {"jit", String},
          {"cl-opt", StringList},
          {"opt-level", Int},
          {"fast-math", Bool},
          {"fast-math-nnan", Bool},
          {"fast-math-ninf", Bool},
          {"fast-math-nsz", Bool},
          {"fast-math-arcp", Bool},
          {"fast-math-contract", Bool},
          {"fast-math-reassoc", Bool}};
}

// What every GPU has, and then its own.
Options gpu_options(int64_t threads, std::optional<int64_t> block_threads,
                    std::optional<int64_t> shared_bytes, int64_t warp, const Options& own) {
  return concatenated<Option>(
      {{"max_num_threads", Int, threads, "the most threads to give a block"},
       {"max_threads_per_block", Int, block_threads, "the most that the device allows"},
       {"max_shared_memory_per_block", Int, shared_bytes, "in bytes"},
       {"multiprocessors", Int, {}, "the number to balance work for"},
       {"thread_warp_size", Int, warp}},
      own);
}

Option type_option(std::string_view name) {
  return {name, Bool, {}, "if false, a kernel that needs the type is refused"};
}

Options vulkan_options() {
  return gpu_options(256, 256, {}, 1,
                     {{"supports_float32", Bool, 1},
                      {"supports_int32", Bool, 1},
                      {"supports_float16", Bool},
                      type_option("supports_float64"),
                      type_option("supports_int8"),
                      type_option("supports_int16"),
                      type_option("supports_int64"),
                      type_option("supports_8bit_buffer"),
                      type_option("supports_16bit_buffer"),
                      {"supports_storage_buffer_storage_class", Bool},
                      {"supports_push_descriptor", Bool},
                      {"supports_dedicated_allocation", Bool},
                      {"supports_integer_dot_product", Bool},
                      {"supports_cooperative_matrix", Bool},
                      {"supported_subgroup_operations", Int},
                      {"max_block_size_x", Int, {}, "the most threads in a block"},
                      {"max_block_size_y", Int},
                      {"max_block_size_z", Int},
                      {"max_push_constants_size", Int, {}, "limits a kernel's symbolic sizes"},
                      {"max_uniform_buffer_range", Int},
                      {"max_storage_buffer_range", Int, {}, "the largest tensor, in bytes"},
                      {"max_per_stage_descriptor_storage_buffer", Int, {}, "the most tensors of a kernel"},
                      {"driver_version", Int},
                      {"vulkan_api_version", Int},
                      {"max_spirv_version", Int},
                      {"device_type", String},
                      {"device_name", String},
                      {"driver_name", String},
                      {"mattr", StringList}});
}

std::vector<Kind> make_kinds() {
  std::vector<Kind> all{
      {"llvm", 1, {"cpu"}, llvm_options(), true},
      {"c",
       1,
       {"cpu"},
       {{"mcpu", String, {}, "a Cortex-M, whose DSP or MVE instructions are used"},
        {"march", String},
        {"workspace-byte-alignment", Int, {}, "of each buffer; at least 8"},
        {"constants-byte-alignment", Int, {}, "of each constant; at least 8"}}},
      {"cuda",
       2,
       {"cuda", "gpu"},
       gpu_options(
           1024, {}, {}, 32,
           {{"arch", String, {}, "the generation, such as sm_80"},
            {"tf32", Bool, {}, "rounds the factors of float32 products for tensor cores"},
            {"find_first_valid", Bool, {}, "takes the first CUTLASS instance that runs, not the fastest"},
            {"profile_all_alignments", Bool, {}, "also tries CUTLASS instances with narrower accesses"},
            {"mcpu", String},
            {"registers_per_block", Int},
            {"l2_cache_size_bytes", Int}})},
      {"rocm",
       10,
       {"rocm", "gpu"},
       gpu_options(256, 256, 65536, 64,
                   {{"mcpu", String, {}, "the generation, such as gfx90a"},
                    {"mtriple", String},
                    {"mattr", StringList}})},
      {"opencl",
       4,
       {"opencl", "gpu"},
       gpu_options(256, 256, 16384, 1,
                   {{"texture_spatial_limit", Int, 16384},
                    {"texture_depth_limit", Int, 2048},
                    {"image_base_address_alignment", Int, 64},
                    {"max_function_args", Int, 128, "limits a kernel's tensors"},
                    type_option("supports_float64"),
                    type_option("supports_int64")})},
      {"vulkan", 7, {"vulkan", "gpu"}, vulkan_options()},
      {"sycl",
       36,
       {"sycl", "gpu"},
       gpu_options(64, {}, {}, 1,
                   {{"texture_spatial_limit", Int, 16384},
                    {"vendor", String, {}, "intel, nvidia or amd"},
                    {"arch", String, {}, "the generation of an NVIDIA or AMD device"},
                    type_option("supports_float64"),
                    {"system-lib", Bool}})},
      {"metal", 8, {"metal", "gpu"}, gpu_options(256, 256, 32768, 16, {{"max_function_args", Int, 31}})},
      {"hexagon",
       16,
       {"hexagon", "cpu"},
       {{"mcpu", String, {}, "such as hexagonv67"},
        {"mtriple", String, {}, "hexagon by default"},
        {"mattr", StringList, {}, "such as +hvxv67,+hvx-length128b"},
        {"llvm-options", StringList},
        {"num-cores", Int},
        {"vtcm-capacity", Int}}},
      {"vta",
       12,
       {"vta", "cpu"},
       {{"config", String, {}, "a vta_config.json, which is read at once to give the model"},
        {"model", String, {}, "the design"},
        {"virtual-threads", Bool, 1, "interleaves two tiles, so that transfers overlap computation"},
        {"tokens", Bool, 1, "if false, nothing orders the modules; only for debugging"}}},
      {"ext_dev", 12},
      {"composite", 1, {}, {{"devices", TargetList, {}, "the first is the default"}}}};
  for (Kind& kind : all) {
    for (const Option& common : common_options()) {
      if (std::ranges::count(kind.options, common.name, &Option::name) == 0) kind.options.push_back(common);
    }
    kind.has_code_generator |= has(runtime::kGpuKinds, kind.name) ||
                               has(std::array<std::string_view, 3>{"c", "hexagon", "composite"}, kind.name);
  }
  return all;
}

}  // namespace

std::string_view name_of(Type type) {
  constexpr std::array kNames{"int", "bool", "string", "list of strings", "list of targets"};
  return kNames[static_cast<size_t>(type)];
}

const Option& Kind::option(std::string_view option_name) const {
  const auto found = std::ranges::find(options, option_name, &Option::name);
  if (found != options.end()) return *found;
  std::vector<std::string> names;
  for (const Option& known : options) names.emplace_back(known.name);
  names.emplace_back("host");
  throw invalid_input("the kind '{}' has no option '{}'{}\nIts options are {}", name, option_name,
                      suggestion(option_name, names), comma_list(names, printable));
}

std::span<const Kind> kinds() {
  static const std::vector<Kind>& all = *new std::vector<Kind>(make_kinds());  // outlives daemon threads
  return all;
}

const Kind* find_kind(std::string_view name) {
  const auto all = kinds();
  const auto found = std::ranges::find(all, name, &Kind::name);
  return found == all.end() ? nullptr : &*found;
}

}  // namespace tilery::target
