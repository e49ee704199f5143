#include "runtime.h"
#include "runtime/vta/config_file.h"
#include "runtime/vta/debug.h"
#include "runtime/vta/device.h"
#include "runtime/vta/simulator/simulator.h"

namespace tilery::python {
namespace {

using namespace runtime::vta;

// Under the names that an Environment has. Python adds only what follows from a name alone.
nb::dict describe_config(const Config& config) {
  nb::dict facts;
  facts["TARGET"] = to_bytes(config.board);
  facts["HW_VER"] = to_bytes(config.version);
  facts["BITSTREAM"] = to_bytes(config.bitstream());
  facts["MODEL"] = to_bytes(config.model());
  facts["CLOCK_MHZ"] = board_of(config).megahertz;
  facts["BUS_WIDTH"] = board_of(config).bus_bits;
  for (const ConfigKey& key : kConfigKeys) facts[key.name] = config.*key.field;
  for (const auto& [name, memory] : {std::pair<std::string, Memory>{"UOP", Memory::Uop},
                                     {"INP", Memory::Input},
                                     {"WGT", Memory::Weight},
                                     {"ACC", Memory::Accumulator},
                                     {"OUT", Memory::Output}}) {
    facts[(name + "_ELEM_BYTES").c_str()] = config.element_bytes(memory);
    facts[(name + "_BUFF_DEPTH").c_str()] = config.depth(memory);
  }
  return facts;
}

nb::dict stats() {
  const Counters totals = without_gil([] { return shared_simulator().totals(); });
  nb::dict counters;
  for (const auto& [name, field] : kCounterNames) counters[name] = totals.*field;
  return counters;
}

}  // namespace

void bind_vta(nb::module_& module) {
  module.def("vta_default_config", [] { return describe_config({}); });
  module.def("vta_parse_config", [](const nb::bytes& json) {
    return describe_config(without_gil([text = view_of(json)] { return parse_config(text); }));
  });
  module.def("vta_read_config", [](const nb::bytes& path) {
    return describe_config(without_gil([text = view_of(path)] { return read_config(text); }));
  });
  module.def("vta_stats", stats);
  module.def("vta_clear_stats", [] { without_gil([] { shared_simulator().clear_totals(); }); });
  module.def("vta_set_counts_only",
             [](bool is_on) { without_gil([=] { shared_simulator().set_counts_only(is_on); }); });
  module.def("vta_seed", [] { return without_gil([] { return shared_simulator().seed(); }); });
  module.def("vta_set_seed", [](uint32_t seed) { without_gil([=] { shared_simulator().set_seed(seed); }); });
  module.def("vta_debug_flags", [] { return without_gil([] { return debug_flags().load(); }); });
  module.def("vta_set_debug_flags", [](uint32_t flags) { without_gil([=] { debug_flags() = flags; }); });
}

}  // namespace tilery::python
