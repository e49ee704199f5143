#include "driver/report.h"

#include <nlohmann/json.hpp>

namespace tilery::driver {

std::string to_json(const Report& report) {
  using Json = nlohmann::ordered_json;
  Json passes = Json::array();
  double total_seconds = 0;
  for (const PassReport& pass : report.passes) {
    passes.push_back({{"name", pass.name}, {"seconds", pass.seconds}});
    total_seconds += pass.seconds;
  }
  Json kernels = Json::array();
  for (const KernelReport& kernel : report.kernels) {
    kernels.push_back({{"name", kernel.name},
                       {"backend", kernel.backend},
                       {"devices", kernel.devices},
                       {"calls", kernel.calls},
                       {"nodes", kernel.nodes},
                       {"origin", kernel.origin},
                       {"schedule", kernel.schedule}});
  }
  Json copies = Json::array();
  for (const CopyReport& copy : report.copies)
    copies.push_back({{"from", copy.from}, {"to", copy.to}, {"names", copy.names}, {"bytes", copy.bytes}});
  Json variants = Json::array();
  for (const auto& [name, needs] : report.variants) {
    variants.push_back({{"name", name},
                        {"architecture", needs.architecture},
                        {"features", needs.features},
                        {"vector_bits", needs.vector_bits}});
  }
  const Json json{{"version", 1},
                  {"variants", variants},
                  {"arena_bytes", report.arena_bytes},
                  {"weight_bytes", report.weight_bytes},
                  {"seconds", total_seconds},
                  {"warnings", report.warnings},
                  {"passes", passes},
                  {"kernels", kernels},
                  {"copies", copies}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tilery::driver
