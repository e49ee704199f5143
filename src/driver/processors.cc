#include "driver/processors.h"

#include <utility>

#include "backend/gpu/backend.h"
#include "backend/vta/backend.h"
#include "runtime/placement.h"

namespace tilery::driver {

Processors::Processors(const target::System& system, const CompileOptions& options)
    : native_(system.host.hardware, options.winograd),
      host_(system.c ? static_cast<const graph::Backend&>(source_) : native_),

      devices_(host_) {
  for (const target::GpuTarget& gpu : system.gpus) {
    if (gpu.vta) {
      gpus_.push_back(std::make_unique<vta::Backend>(gpu.vta->config, host_, refusals_));
    } else {
      gpus_.push_back(std::make_unique<gpu::Backend>(gpu));
    }
  }
  devices_.usual = system.listed.front();
  for (size_t code = 0; code < system.gpus.size(); ++code) {
    if (system.gpus[code].vta && std::cmp_not_equal(code, devices_.usual.code))
      refusals_.emplace_back("layers go to VTA only if it is the target's first device");
  }
  devices_.named = [&system](std::string_view spelling) { return system.device_named(spelling); };
  devices_.backend_of = [this](const runtime::VirtualDevice& device) -> const graph::Backend& {
    if (is_host(device)) return host_;
    return *gpus_[device.code];
  };
  devices_.pins = options.pins;
}

}  // namespace tilery::driver
