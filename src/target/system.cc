#include "target/system.h"

#include <algorithm>

#include "runtime/device_name.h"
#include "runtime/gpu/gpu.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"
#include "target/parse.h"

namespace tilery::target {
namespace {

using runtime::VirtualDevice;

constexpr int64_t kMostDevices = 1024;

bool is_c(const Target& target) { return target.kind->name == "c"; }
bool is_composite(const Target& target) { return target.kind->name == "composite"; }

}  // namespace

System standalone_system(const Target& target) {
  if (is_gpu(target) || is_composite(target))
    throw unsupported("code for '{}' needs the runtime; only CPUs can do without", target.kind->name);
  return is_c(target) ? system_of(target) : System{standalone_cpu_target(target)};
}

System system_of(const Target& whole) {
  if (is_c(whole)) {
    System system{.host = cpu_target(parse("llvm")), .c = c_target(whole)};
    system.host.variant.name = "c";
    return system;
  }
  const std::vector<Target> parts =
      is_composite(whole) ? whole.get<std::vector<Target>>("devices") : std::vector{whole};
  if (parts.empty()) throw invalid_input("a composite target needs devices");
  System system{.listed = {}};
  const Target* host = whole.host.get();
  for (const Target& part : parts) {
    if (is_composite(part)) throw invalid_input("a composite target cannot list another");
    if (!is_gpu(part)) {
      if (has(system.listed, VirtualDevice()))
        throw invalid_input("a composite target lists one CPU at most");
      system.listed.emplace_back();
      host = &part;
      continue;
    }
    if (!host) host = part.host.get();
    const GpuTarget gpu = gpu_target(part);
    add_once(system.gpus, gpu);
    system.listed.push_back({.kind = gpu.kind,
                             .index = std::ranges::count(system.listed, gpu.kind, &VirtualDevice::kind),
                             .code = static_cast<int64_t>(position_of(system.gpus, gpu))});
  }
  system.host = cpu_target(host ? *host : parse("cpu"));
  system.is_host_implied = !host;
  if (system.listed.front().code >= 0) system.host.variant.name = system.gpus.front().name();
  return system;
}

void System::ask_nothing_of_host() {
  if (!is_host_implied) return;
  const std::string name = host.variant.name;
  host = cpu_target(parse("llvm"));
  host.variant.name = name;
}

VirtualDevice System::device_named(std::string_view spelling) const {
  const std::string_view name = spelling.substr(0, spelling.find('@'));
  const runtime::DeviceName parts = runtime::split_device_name(name);
  const std::string_view kind = parts.kind;
  const int64_t index = parts.index.value_or(0);
  if (kind.find_first_of(":0123456789") != std::string_view::npos || index >= kMostDevices)
    throw invalid_input("'{}' is not a device, such as 'cpu' or 'cuda:1'", spelling);

  const std::vector<VirtualDevice> known = concatenated(listed, {{}});
  auto found =
      std::ranges::find_if(known, [&](const VirtualDevice& d) { return d.kind == kind && d.index == index; });
  if (found == known.end() && kind != "cpu") found = std::ranges::find(known, kind, &VirtualDevice::kind);
  if (found == known.end()) {
    std::vector<std::string> kinds;
    for (const VirtualDevice& device : known) add_once(kinds, device.kind);
    throw invalid_input("the target has no device '{}', only {}", name, comma_list(kinds, in_quotes));
  }
  VirtualDevice device = *found;
  device.index = index;
  if (name == spelling) return device;

  device.scope = spelling.substr(name.size() + 1);
  const std::array gpu_scopes{runtime::kGlobalScope, runtime::kHostScope};
  const std::span<const std::string_view> scopes = device.code < 0 ? runtime::cpu().scopes() : gpu_scopes;
  if (!has(scopes, device.scope))
    throw invalid_input("{} has no memory scope '{}'; it has {}", name, device.scope,
                        comma_list(scopes, in_quotes));
  return device;
}

std::vector<System> systems_of(std::span<const std::string> spellings) {
  for (const std::string& spelling : spellings) {
    const Target target = parse_variants(spelling).front();
    if (!is_gpu(target) && !is_composite(target) && !is_c(target)) continue;
    if (spellings.size() > 1)
      throw invalid_input("only CPUs can be variants of one artifact; a composite target mixes devices");
    return {system_of(target)};
  }
  std::vector<System> systems;
  for (CpuTarget& cpu : cpu_targets(spellings)) systems.push_back({std::move(cpu)});
  return systems;
}

}  // namespace tilery::target
