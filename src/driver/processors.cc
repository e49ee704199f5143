#include "driver/processors.h"

#include "runtime/placement.h"

namespace tilery::driver {

Processors::Processors(const target::System& system, const CompileOptions& options)
    : native_(system.host.hardware, options.winograd),
      host_(system.c ? static_cast<const graph::Backend&>(source_) : native_),
      gpus_(system.gpus.begin(), system.gpus.end()),
      devices_(host_) {
  devices_.usual = system.listed.front();
  devices_.named = [&system](std::string_view spelling) { return system.device_named(spelling); };
  devices_.backend_of = [this](const runtime::VirtualDevice& device) -> const graph::Backend& {
    if (is_host(device)) return host_;
    return gpus_[device.code];
  };
  devices_.pins = options.pins;
}

}  // namespace tilery::driver
