#pragma once

#include <deque>
#include <map>

#include "runtime/device_set.h"
#include "runtime/gpu/lane.h"
#include "runtime/vm.h"
#include "support/error.h"

namespace tilery::runtime {

// The part of a VM that executes the instructions which involve a GPU. It queues work, and waits only when
// the host needs a result.
class GpuRunner {
 public:
  // The registers, the buffers and the hook are the VM's.
  GpuRunner(const Executable& executable, std::span<int64_t> registers, std::span<void*> buffers,
            const CallHook& hook);

  void start(std::span<const TensorView> inputs, OutputAllocator& outputs);
  // Returns false if the instruction is left to the host.
  bool execute(const Instruction& instruction);
  // Delivers the outputs, and waits for every GPU.
  void finish();
  // After a failure: waits for the queued work, which may use the caller's memory. If a check in that work
  // has failed, it throws that, as the earlier failure.
  void abandon();

  const Traffic& traffic() const { return traffic_; }

 private:
  // An address on a device, which is null for the host.
  struct Place {
    const Device* device;
    std::byte* address;
  };
  struct Delivery {
    Place to;
    Place from;
    size_t bytes;
  };
  // Stands in for a caller's tensor that is elsewhere, or not aligned.
  struct Staging {
    MemoryPool on_host;
    GpuPool on_gpu;
  };

  const DeviceSet::Member& holder(int64_t buffer) const;
  Place place_of(int64_t buffer) const;
  // Null for the host, and for a device that only the caller uses.
  Lane* lane_of(const Device* device);

  bool use_pool(const Instruction& instruction);
  std::byte* input(int64_t buffer, const TensorView& given);
  std::byte* output(std::span<const int64_t> operands);
  void call(std::span<const int64_t> operands);
  void launch_grids(size_t site_number, std::span<const int64_t> operands, Lane& lane);
  void call_external(const CallSite& site, std::span<const int64_t> dims, Lane& lane);
  void observe(const CallSite& site);
  void bound_queued_work();

  void transfer(const Place& to, const Place& from, size_t bytes);
  void cross(const Place& to, const Place& from, size_t bytes);
  void flush_all();
  void wait_for_all();
  void throw_if_failed(Lane& lane) const;
  Error failure_numbered(int32_t number) const;

  const Signature& signature_;
  const Function& function_;
  std::span<const KernelFunction> kernels_;
  const DeviceSet& devices_;
  std::span<int64_t> registers_;
  std::span<void*> buffers_;
  const CallHook& hook_;
  bool has_jumps_;
  std::vector<int32_t> first_checks_;  // for each site, the number of its first check among the function's

  std::span<const TensorView> inputs_;
  OutputAllocator* outputs_ = nullptr;
  std::vector<Delivery> deliveries_;
  int64_t queued_instructions_ = 0;
  Traffic traffic_;
  // Members, so that a run need not allocate them.
  std::vector<void*> arguments_;
  std::vector<void*> grid_buffers_;
  std::vector<int64_t> numbers_;

  MemoryPool in_transit_;
  std::vector<GpuPool> pools_;
  std::map<int64_t, Staging> stagings_;  // by buffer
  std::deque<Lane> lanes_;               // last, so that they are idle before any memory is freed
};

}  // namespace tilery::runtime
