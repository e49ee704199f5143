#include "runtime.h"
#include "runtime/gpu/gpu.h"
#include "runtime/machine.h"

namespace tilery::python {
namespace {

using namespace runtime;

nb::dict describe_device(const nb::bytes& name) {
  const Device& device = *without_gil([text = view_of(name)] { return &device_named(text); });
  const GpuProperties properties =
      as_gpu(device) ? as_gpu(device)->properties()
                     : GpuProperties{.architecture = this_machine().instruction_set.architecture,
                                     .types = {"float64", "int64", "int16", "int8"},
                                     .warp_size = 0};
  nb::dict facts;
  facts["kind"] = to_bytes(device.identity().kind);
  facts["id"] = device.identity().index;
  facts["model"] = to_bytes(properties.name);
  facts["architecture"] = to_bytes(properties.architecture);
  facts["memory_bytes"] = properties.memory_bytes;
  facts["largest_buffer_bytes"] = properties.largest_buffer;
  facts["multiprocessors"] = properties.multiprocessors;
  facts["threads_per_block"] = properties.threads_per_block;
  facts["shared_bytes_per_block"] = properties.shared_bytes_per_block;
  facts["warp_size"] = properties.warp_size;
  facts["types"] = to_list(properties.types);
  return facts;
}

size_t count_gpus(const nb::bytes& kind) {
  return without_gil([text = view_of(kind)] { return gpus_of_kind(text).size(); });
}

}  // namespace

void bind_devices(nb::module_& module) {
  std::vector<std::string> kinds{"cpu"};
  kinds.insert(kinds.end(), kGpuKinds.begin(), kGpuKinds.end());
  module.attr("device_kinds") = to_list(kinds);
  module.def("describe_device", describe_device);
  module.def("count_gpus", count_gpus);
}

}  // namespace tilery::python
