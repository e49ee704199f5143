#pragma once

#include <memory>

#include "backend/c/backend.h"
#include "backend/cpu/backend.h"

#include "driver/compile.h"
#include "passes/devices.h"
#include "target/system.h"

namespace tilery::driver {

// A system's devices and Tilery's own back ends for them, as the graph passes need them.
class Processors {
 public:
  Processors(const target::System& system, const CompileOptions& options);
  Processors(const Processors&) = delete;
  Processors& operator=(const Processors&) = delete;

  const passes::Devices& devices() const { return devices_; }
  // From the passes so far: why an accelerator did not take a layer.
  const std::vector<std::string>& refusals() const { return refusals_; }

 private:
  cpu::Backend native_;
  c::Backend source_;
  const graph::Backend& host_;
  std::vector<std::string> refusals_;
  std::vector<std::unique_ptr<graph::Backend>> gpus_;
  passes::Devices devices_;
};

}  // namespace tilery::driver
