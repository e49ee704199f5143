#pragma once

#include <optional>

#include <span>
#include <string>
#include <vector>

#include "runtime/bytecode.h"
#include "target/c_target.h"
#include "target/cpu_target.h"
#include "target/gpu_target.h"

namespace tilery::target {

// The processors that one variant of an artifact has code for.
struct System {
  CpuTarget host;
  std::vector<GpuTarget> gpus;                     // by VirtualDevice::code
  std::vector<runtime::VirtualDevice> listed{{}};  // the first is the default

  bool is_host_implied = false;  // by a GPU's target that names none
  // If set, the host's kernels are C source, which this machine's compiler builds where `host` needs them.
  std::optional<CTarget> c;

  // For a variant with no kernel on the host, so that it loads on any CPU of this architecture.
  void ask_nothing_of_host();

  // Null for the CPU.
  const GpuTarget* gpu_of(const runtime::VirtualDevice& device) const {
    return device.code < 0 ? nullptr : &gpus[device.code];
  }
  // "cpu", "cuda", "cuda1" or "cuda:1", perhaps with "@" and a scope. A device that is not listed has the
  // target of the first of its kind.
  runtime::VirtualDevice device_named(std::string_view spelling) const;
};

// Of any one target.
System system_of(const Target& whole);

// One for each of `cpu_targets`; or one alone, from a GPU's target or a composite one.
std::vector<System> systems_of(std::span<const std::string> spellings);

// For code that needs no runtime, and so no Linux.
System standalone_system(const Target& target);

}  // namespace tilery::target
