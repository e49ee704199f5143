#include "runtime/placement.h"

#include <algorithm>

#include "runtime/gpu/gpu.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::runtime {
namespace {

void check_device(const VirtualDevice& device, std::span<const GpuCode> codes) {
  require_of_plan(is_index(device.index, INT32_MAX), "a device's index is out of range");
  if (is_host(device)) {
    require_of_plan(has(cpu().scopes(), device.scope) && device.code == -1,
                    "the CPU has a GPU's scope or code");
    return;
  }
  require_of_plan(has(kGpuKinds, device.kind), "a device is of an unknown kind");
  require_of_plan(device.scope == kGlobalScope || device.scope == kHostScope, "a GPU has an unknown scope");
  require_of_plan(
      device.code == -1 || (is_index(device.code, codes.size()) && codes[device.code].kind == device.kind),
      "a device's code is for another kind");
}

class PlacementValidator {
 public:
  PlacementValidator(const Plan& plan, const Function& function, std::span<const GpuCode> codes)
      : plan_(plan), function_(function), codes_(codes) {}

  void run() const {
    check_list(function_.buffer_devices, function_.buffer_count);
    check_list(function_.pool_devices, function_.pool_count);
    for (const CallSite& site : function_.sites)
      require_of_plan(is_index(site.device, plan_.devices.size()), "a call names no device");
    for (const Instruction& instruction : function_.code) check(instruction);
  }

 private:
  void check_list(const std::vector<int64_t>& devices, int64_t count) const {
    require_of_plan(devices.empty() || std::ssize(devices) == count,
                    "not every buffer and pool has a device");
    for (const int64_t device : devices)
      require_of_plan(is_index(device, plan_.devices.size()), "a buffer or a pool names no device");
  }

  const VirtualDevice& holder(int64_t buffer) const {
    return plan_.devices[device_of_buffer(function_, buffer)];
  }

  void check(const Instruction& instruction) const {
    const std::vector<int64_t>& operands = instruction.operands;
    switch (instruction.opcode) {
      case Opcode::Place:
        require_of_plan(
            are_one_device(holder(operands[0]), plan_.devices[device_of_pool(function_, operands[1])]),
            "a buffer is placed in another device's pool");
        break;
      case Opcode::Bind:
        require_of_plan(are_one_device(holder(operands[0]), holder(operands[1])),
                        "a buffer is bound to another device's");
        break;
      case Opcode::Load: require_of_plan(is_host(holder(operands[1])), "it loads from a GPU's memory"); break;
      case Opcode::Call: check_call(function_.sites[operands[0]], std::span(operands).subspan(2)); break;
      default: break;
    }
  }

  void check_call(const CallSite& site, std::span<const int64_t> arguments) const {
    const VirtualDevice& device = plan_.devices[site.device];
    const Kernel& kernel = plan_.kernels[site.kernel];
    const auto is_local = [&](int64_t buffer) { return are_one_device(holder(buffer), device); };
    require_of_plan(std::ranges::all_of(arguments.first(site.buffer_count), is_local) &&
                        std::ranges::all_of(site.results, is_local, &CallResult::buffer),
                    "a kernel is given another device's buffer");
    const bool is_hosts_code = is_host(device) || site.is_external;
    require_of_plan(is_hosts_code ? !has(kGpuKinds, kernel.backend) && kernel.launches.empty()
                                  : kernel.backend == device.kind && device.code >= 0,
                    "a kernel is called on a device of another kind");
    require_of_plan(!site.is_external || is_host(device) || device.kind == "cuda",
                    "an external function is called on a GPU that is not CUDA's");
    if (is_hosts_code) return;

    const int64_t dims = std::ssize(arguments) - site.buffer_count - std::ssize(kernel.launches);
    require_of_plan(dims >= 0, "a call lacks numbers of blocks");
    const std::vector<Grid>& grids = codes_[device.code].grids;
    for (const Launch& launch : kernel.launches) {
      require_of_plan(is_index(launch.grid, grids.size()), "a launch names no grid");
      for (const int64_t buffer : launch.buffers)
        require_of_plan(is_index(buffer, site.buffer_count), "a launch names no buffer");
      const int for_checks = launch.has_checks ? 1 : 0;
      require_of_plan(grids[launch.grid].buffer_count == std::ssize(launch.buffers) + for_checks &&
                          grids[launch.grid].scalar_count == dims + for_checks,
                      "a launch does not give its grid's arguments");
    }
  }

  const Plan& plan_;
  const Function& function_;
  std::span<const GpuCode> codes_;
};

}  // namespace

size_t gpu_code_count(const Plan& plan) {
  int64_t count = 0;
  for (const VirtualDevice& device : plan.devices) {
    require_of_plan(device.code >= -1 && device.code < INT32_MAX, "a device's code is out of range");
    count = std::max(count, device.code + 1);
  }
  return count;
}

void validate_placement(const Plan& plan, std::span<const GpuCode> codes) {
  require_of_plan(!plan.devices.empty() && is_host(plan.devices.front()), "its first device is not the host");
  require_of_plan(is_index(plan.default_device, plan.devices.size()), "its default device is out of range");
  for (const VirtualDevice& device : plan.devices) check_device(device, codes);
  for (const Function& function : plan.functions) PlacementValidator(plan, function, codes).run();
}

}  // namespace tilery::runtime
