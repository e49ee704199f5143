#include "driver/report.h"

#include "support/json.h"

namespace tilery::driver {

namespace {

using Json = nlohmann::ordered_json;

Json outcome_json(const std::optional<double>& seconds, const std::string& failure) {
  return {{"seconds", seconds ? Json(*seconds) : Json()},
          {"failure", failure.empty() ? Json() : Json(failure)}};
}

Json region_json(const RegionReport& region) {
  Json json{{"backend", region.backend},
            {"variant", region.variant},
            {"operators", region.operators},
            {"nodes", region.nodes},
            {"charge", region.charge}};
  json.update(outcome_json(region.seconds, region.failure));
  return json;
}

Json regions_json(const std::vector<RegionReport>& regions) {
  Json list = Json::array();
  for (const RegionReport& region : regions) {
    Json& alternatives = list.emplace_back(region_json(region))["alternatives"] = Json::array();
    for (const RegionReport& other : region.alternatives) alternatives.push_back(region_json(other));
  }
  return list;
}

Json covers_json(const std::vector<CoverReport>& covers) {
  Json list = Json::array();
  for (const CoverReport& cover : covers)
    list.emplace_back(Json{{"name", cover.name}, {"chosen", cover.is_chosen}})
        .update(outcome_json(cover.seconds, cover.failure));
  return list;
}

}  // namespace

std::string to_json(const Report& report) {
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
                  {"copies", copies},
                  {"regions", regions_json(report.partition.regions)},
                  {"covers", covers_json(report.partition.covers)},
                  {"measurements", report.partition.measurements}};
  return indented_text(json);
}

}  // namespace tilery::driver
