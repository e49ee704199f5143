// VTA as a kind of GPU, so that placement, copies, the profiler and remote runs need not know it.
#pragma once

#include "runtime/gpu/address_map.h"
#include "runtime/gpu/stream_gpu.h"
#include "runtime/vta/driver.h"

namespace tilery::runtime::vta {

// A launch has ended when it returns. A stream's clock is the driver's count of cycles.
class Accelerator final : public StreamGpu {
 public:
  explicit Accelerator(Driver& driver, int32_t index = 0);

 private:
  std::shared_ptr<std::byte> driver_allocate(size_t bytes, bool on_host) const override;
  std::unique_ptr<LoadedCode> driver_load(const GpuCode& code) const override;
  std::unique_ptr<Stream> driver_stream() const override;

  Driver& driver_;
  mutable AddressMap addresses_;
};

class Simulator;
// The one behind the device "vta0". Its seed starts as TILERY_VTA_SEED.
Simulator& shared_simulator();

}  // namespace tilery::runtime::vta
