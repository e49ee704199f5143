#include <iostream>

#include "cli/commands.h"
#include "runtime/gpu/gpu.h"
#include "runtime/placement.h"
#include "runtime/vta/program.h"
#include "support/error.h"
#include "support/json.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::cli {
namespace {

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

using Json = nlohmann::ordered_json;
using namespace runtime;

struct Constant {
  std::string name;
  size_t size;
  bool is_late;
};

std::vector<Constant> constants_of(const Artifact& artifact) {
  std::vector<Constant> constants;
  for (const Bytes weight : artifact.weights())
    constants.push_back({late_weight_name(constants.size()), weight.size()});
  for (const LateWeight& weight : artifact.manifest().late_weights) {
    constants[weight.index].size = weight.size;
    constants[weight.index].is_late = true;
  }
  return constants;
}

size_t weight_bytes(const Artifact& artifact) {
  size_t total = 0;
  for (const Constant& constant : constants_of(artifact)) total += constant.size;
  return total;
}

// The plan's copies from one device to another, in order.
std::vector<std::pair<std::string, std::string>> copies_of(const Plan& plan) {
  const Function& function = plan.functions.front();
  std::vector<std::pair<std::string, std::string>> copies;
  for (const Instruction& instruction : function.code) {
    if (instruction.opcode != Opcode::Copy) continue;
    const VirtualDevice& to = plan.devices[device_of_buffer(function, instruction.operands[0])];
    const VirtualDevice& from = plan.devices[device_of_buffer(function, instruction.operands[1])];
    if (to != from) copies.emplace_back(to_string(from), to_string(to));
  }
  return copies;
}

std::vector<std::string> devices_of(const Plan& plan) {
  std::vector<std::string> names;
  for (const VirtualDevice& device : plan.devices) add_once(names, to_string(device));
  return names;
}

size_t size_of(const GpuCode& code) {
  size_t bytes = 0;
  for (const GpuImage& image : code.images) bytes += image.contents.size() + image.portable.size();
  return bytes;
}

// Each VTA kernel's name and listing.
Properties listings_of(const Artifact& artifact, size_t variant) {
  Properties listings;
  for (const GpuCode& code : artifact.gpu_codes(variant)) {
    if (code.kind != "vta") continue;
    for (const Grid& grid : code.grids) {
      listings.emplace_back(
          grid.name, disassemble(vta::parse_image(bytes_of(code.images[grid.image].contents)).program));
    }
  }
  return listings;
}

Json to_json(const Properties& properties) {
  Json json = Json::object();
  for (const auto& [key, value] : properties) json[key] = value;
  return json;
}

Json to_json(const std::vector<TensorInfo>& tensors) {
  Json json = Json::array();
  for (const TensorInfo& tensor : tensors) {
    Json shape = Json::array();
    for (const Extent& extent : tensor.shape)
      shape.push_back(extent.fixed ? Json(*extent.fixed) : Json(extent.text));
    json.push_back({{"name", tensor.name}, {"dtype", std::string(name_of(tensor.dtype))}, {"shape", shape}});
    if (tensor.role != Role::Tensor)
      json.back()["role"] = std::string(kRoleNames[static_cast<size_t>(tensor.role)]);
  }
  return json;
}

Json variant_json(const Artifact& artifact, size_t index, const InspectCommand& command) {
  const Variant& variant = artifact.manifest().variants[index];
  const Plan& plan = artifact.plan(index);
  Json calls = Json::array();
  for (const CallSite& site : plan.functions.front().sites) {
    const Kernel& kernel = plan.kernels[site.kernel];
    calls.push_back({{"kernel", kernel.symbol},
                     {"backend", kernel.backend},
                     {"device", to_string(plan.devices[site.device])},
                     {"nodes", site.nodes}});
  }
  Json copies = Json::array();
  for (const auto& [from, to] : copies_of(plan)) copies.push_back({{"from", from}, {"to", to}});
  Json gpu_codes = Json::array();
  for (const GpuCode& code : artifact.gpu_codes(index)) {
    gpu_codes.push_back({{"kind", code.kind},
                         {"architecture", code.architecture},
                         {"grids", code.grids.size()},
                         {"bytes", size_of(code)}});
  }
  Json json{{"name", variant.name},
            {"architecture", variant.needs.architecture},
            {"features", variant.needs.features},
            {"vector_bits", variant.needs.vector_bits},
            {"code_bytes", artifact.code(index).size()},
            {"gpu_code", gpu_codes},
            {"devices", devices_of(plan)},
            {"default_device", to_string(plan.devices[plan.default_device])},
            {"calls", calls},
            {"copies", copies}};
  if (command.plan) json["plan"] = disassemble(plan, artifact.manifest().entries);
  if (command.instructions) json["instructions"] = to_json(listings_of(artifact, index));
  return json;
}

void print_as_json(const Artifact& artifact, const InspectCommand& command) {
  const Manifest& manifest = artifact.manifest();
  const Signature& signature = manifest.entries.front();
  Json dimensions = Json::array();
  for (const Dimension& dimension : signature.dimensions) {
    dimensions.push_back({{"name", dimension.name},
                          {"min", dimension.min},
                          {"max", dimension.max == INT64_MAX ? Json() : Json(dimension.max)}});
  }
  Json constants = Json::array();
  for (const auto& [name, size, is_late] : constants_of(artifact))
    constants.push_back({{"name", name}, {"bytes", size}, {"late", is_late}});
  Json variants = Json::array();
  for (size_t i = 0; i < manifest.variants.size(); ++i)
    variants.push_back(variant_json(artifact, i, command));
  const Json json{{"version", 1},
                  {"producer", manifest.producer},
                  {"inputs", to_json(signature.inputs)},
                  {"outputs", to_json(signature.outputs)},
                  {"dimensions", dimensions},
                  {"metadata", to_json(manifest.metadata)},
                  {"options", to_json(manifest.options)},
                  {"libraries", manifest.libraries},
                  {"weight_count", manifest.weight_count},
                  {"weight_bytes", weight_bytes(artifact)},
                  {"constants", constants},
                  {"variants", variants}};
  std::cout << indented_text(json);
}

template <class... Args>
void print_field(std::string_view label, fmt::format_string<Args...> format, Args&&... args) {
  std::cout << fmt::format("{:<10} {}\n", label, printable(fmt::format(format, std::forward<Args>(args)...)));
}

void print_variant(const Artifact& artifact, size_t index, const InspectCommand& command) {
  const Variant& variant = artifact.manifest().variants[index];
  const Plan& plan = artifact.plan(index);
  std::cout << '\n';
  print_field("variant", "{}", variant.name);
  print_field("needs", "{}", requirements_text(variant.needs));
  print_field(
      "devices", "{}{}", comma_list(devices_of(plan), printable),
      plan.default_device == 0 ? "" : "; tensors belong on " + to_string(plan.devices[plan.default_device]));
  const auto runs_on_cpu = [](const Kernel& kernel) { return !has(kGpuKinds, kernel.backend); };
  print_field("code", "{}, {}", counted(std::ranges::count_if(plan.kernels, runs_on_cpu), "kernel"),
              size_text(artifact.code(index).size()));
  for (const GpuCode& code : artifact.gpu_codes(index)) {
    print_field("code", "{} for {}{}{}, {}", counted(std::ssize(code.grids), "grid"), code.kind,
                code.architecture.empty() ? "" : " ", code.architecture, size_text(size_of(code)));
  }
  for (const CallSite& site : plan.functions.front().sites) {
    print_field("call", "{} on {}: {}", plan.kernels[site.kernel].symbol,
                to_string(plan.devices[site.device]), comma_list(site.nodes, printable));
  }
  for (const auto& [from, to] : copies_of(plan)) print_field("copy", "from {} to {}", from, to);
  if (command.plan) std::cout << '\n' << disassemble(plan, artifact.manifest().entries);
  if (!command.instructions) return;
  for (const auto& [name, listing] : listings_of(artifact, index))
    std::cout << '\n' << printable(name) << ":\n" << listing;
}

void print_text(const Artifact& artifact, const InspectCommand& command) {
  const Manifest& manifest = artifact.manifest();
  const Signature& signature = manifest.entries.front();
  const auto print_tensors = [](std::string_view label, const std::vector<TensorInfo>& tensors) {
    for (const TensorInfo& tensor : tensors)
      print_field(label, "{}: {}{}", tensor.name, name_of(tensor.dtype), to_string(tensor.shape));
  };
  print_field("producer", "{}", manifest.producer);
  print_tensors("input", signature.inputs);
  print_tensors("output", signature.outputs);
  for (const auto& [name, min, max] : signature.dimensions) {
    print_field("dimension", "{}: {}..{}", name, min, max == INT64_MAX ? "" : std::to_string(max));
  }
  for (const auto& [key, value] : manifest.metadata) print_field("metadata", "{}: {}", key, value);
  for (const auto& [key, value] : manifest.options) print_field("option", "{}: {}", key, value);
  for (const std::string& library : manifest.libraries) print_field("library", "{}", library);
  print_field("weights", "{}, {}", counted(manifest.weight_count, "tensor"),
              size_text(weight_bytes(artifact)));
  for (const auto& [name, size, is_late] : constants_of(artifact)) {
    if (command.plan || is_late)
      print_field("constant", "{}: {}{}", name, size_text(size), is_late ? ", bound at load" : "");
  }
  for (size_t i = 0; i < manifest.variants.size(); ++i) print_variant(artifact, i, command);
}

}  // namespace

void inspect(const InspectCommand& command) {
  const Artifact artifact(command.artifact);
  if (command.verify_weights) artifact.verify_weights();
  (command.json ? print_as_json : print_text)(artifact, command);
}

}  // namespace tilery::cli
