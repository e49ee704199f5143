#include "runtime/device.h"

#include <algorithm>
#include <array>

#include "runtime/device_name.h"
#include "runtime/gpu/gpu.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::runtime {
namespace {

// In the order of kGpuKinds.
constexpr std::array<int32_t, kGpuKinds.size()> kDlpackTypes{2, 10, 4, 7, 14, 12};

using DeviceTest = std::function<bool(const Device&)>;

// Looks at the CPU and, unless `gpu_kind` is empty, at the GPUs of that kind.
const Device& find_device(std::string_view gpu_kind, const DeviceTest& is_wanted,
                          std::string_view description) {
  if (is_wanted(cpu())) return cpu();
  const std::string refusal = fmt::format("there is no device {}; this runtime has cpu0", description);
  if (gpu_kind.empty()) {
    throw unsupported("{}, and looks for GPUs of the kinds {}", refusal,
                      comma_list(kGpuKinds, std::identity()));
  }
  std::span<const Gpu* const> gpus;
  try {
    gpus = gpus_of_kind(gpu_kind);
  } catch (const Error& error) {
    throw unsupported("{} and no {} device: {}", refusal, gpu_kind, error.what());
  }
  for (const Gpu* gpu : gpus) {
    if (is_wanted(*gpu)) return *gpu;
  }
  if (gpus.empty()) throw unsupported("{} and no {} device: the driver lists none", refusal, gpu_kind);
  throw unsupported("{}, {}", refusal, comma_list(gpus, [](const Gpu* gpu) { return gpu->name(); }));
}

}  // namespace

std::string Device::name() const { return fmt::format("{}{}", identity_.kind, identity_.index); }

const Device& device_named(std::string_view name) {
  const DeviceName wanted = split_device_name(name);
  const auto has_name = [&](const Device& device) {
    const Device::Identity& identity = device.identity();
    return identity.kind == wanted.kind && (!wanted.index || identity.index == *wanted.index);
  };
  return find_device(has(kGpuKinds, wanted.kind) ? wanted.kind : "", has_name, in_quotes(name));
}

const Device& dlpack_device(int32_t type, int32_t index) {
  const auto has_identity = [&](const Device& device) {
    return device.identity().dlpack_type == type && device.identity().index == index;
  };
  // Every imported tensor comes this way, so the usual case formats no text.
  if (has_identity(cpu())) return cpu();
  const size_t kind = std::ranges::find(kDlpackTypes, type) - kDlpackTypes.begin();
  return find_device(kind == kGpuKinds.size() ? "" : kGpuKinds[kind], has_identity,
                     fmt::format("with the DLPack type {} and index {}", type, index));
}

}  // namespace tilery::runtime
