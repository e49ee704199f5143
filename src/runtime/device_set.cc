#include "runtime/device_set.h"

#include <algorithm>

#include "runtime/device_name.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

int64_t index_in(std::string_view name, const VirtualDevice& compiled_for) {
  const auto [kind, index] = split_device_name(name);
  if (kind != compiled_for.kind && (kind == "cpu" || has(kGpuKinds, kind))) {
    throw unsupported("the artifact was compiled for {}, so it cannot run on '{}'; compile the model for {}",
                      compiled_for.kind, name, kind);
  }
  if (kind == compiled_for.kind && !is_host(compiled_for)) return index ? *index : compiled_for.index;
  return device_named(name).identity().index;  // which refuses what is no device's name
}

const Gpu& find_gpu(std::string_view kind, int64_t index, std::span<const Gpu* const> offered) {
  for (const Gpu* gpu : offered) {
    if (gpu->identity().kind == kind && gpu->identity().index == index) return *gpu;
  }
  return *as_gpu(device_named(fmt::format("{}:{}", kind, index)));
}

}  // namespace

std::shared_ptr<std::byte> allocate_on(const Gpu& gpu, size_t bytes, std::string_view scope) {
  if (bytes == 0) return nullptr;
  if (auto memory = gpu.allocate(bytes, scope)) return memory;
  throw invalid_input("out of memory on {}: cannot allocate {} in its {} memory; the device has {} in all",
                      gpu.name(), size_text(bytes), scope, size_text(gpu.properties().memory_bytes));
}

DeviceSet::DeviceSet(const Plan& plan, std::span<const GpuCode> codes, std::string_view wanted,
                     std::span<const Gpu* const> offered)
    : plan_(plan) {
  const VirtualDevice& moved = plan.devices[plan.default_device];
  const int64_t moved_to = wanted.empty() ? moved.index : index_in(wanted, moved);
  const auto index_of = [&](const VirtualDevice& device) {
    if (device.kind != moved.kind) return device.index;
    if (device.index == moved.index) return moved_to;
    return device.index == moved_to ? moved.index : device.index;
  };
  for (const VirtualDevice& device : plan.devices) {
    Member& member = members_.emplace_back(Member{.scope = device.scope});
    if (is_host(device)) continue;
    member.gpu = &find_gpu(device.kind, index_of(device), offered);
    if (device.code < 0) continue;
    member.code = &codes[device.code];
    std::unique_ptr<LoadedCode>& loaded = loaded_[{member.gpu, member.code}];
    if (!loaded) loaded = member.gpu->load(*member.code);
    member.loaded = loaded.get();
  }
}

void DeviceSet::upload_weights(const Function& function, std::span<const Bytes> weights) {
  for (const Instruction& instruction : function.code) {
    if (instruction.opcode != Opcode::Weight) continue;
    const size_t device = device_of_buffer(function, instruction.operands[0]);
    const size_t weight = instruction.operands[1];
    const Member& member = members_[device];
    if (!member.gpu || weights_.contains({device, weight})) continue;
    const Bytes contents = weights[weight];
    const auto& memory = weights_[{device, weight}] = allocate_on(*member.gpu, contents.size(), member.scope);
    if (memory) member.gpu->upload(memory.get(), contents.data(), contents.size());
  }
}

bool DeviceSet::has_gpus() const {
  return std::ranges::any_of(members_, [](const Member& member) { return member.gpu != nullptr; });
}

}  // namespace tilery::runtime
