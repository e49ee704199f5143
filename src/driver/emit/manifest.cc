
#include "driver/emit/files.h"
#include "support/json.h"
#include "support/lists.h"
#include "support/version.h"

namespace tilery::driver {
namespace {

using Json = nlohmann::ordered_json;

Json describe(const std::vector<StandaloneModel::Port>& ports, const std::string& prefix) {
  Json list = Json::array();
  for (const StandaloneModel::Port& port : ports) {
    Json shape = Json::array();
    for (const runtime::Extent& extent : port.info.shape)
      shape.push_back(extent.fixed ? Json(*extent.fixed) : Json(extent.text));
    list.push_back({{"name", port.info.name},
                    {"field", prefix + port.field},
                    {"type", name_of(port.info.dtype)},
                    {"shape", shape},
                    {"largest_shape", port.largest_shape},
                    {"largest_bytes", port.largest_bytes}});
  }
  return list;
}

Json describe(const std::vector<plan::Pool>& pools) {
  Json list = Json::array();
  for (const plan::Pool& pool : pools)
    list.push_back({{"name", pool.name},
                    {"bytes", pool.size},
                    {"limit", pool.limit == INT64_MAX ? Json() : Json(pool.limit)}});
  return list;
}

}  // namespace

std::string manifest_of(const StandaloneModel& model) {
  Json dimensions = Json::array();
  for (size_t i = 0; i < model.dimensions.size(); ++i) {
    const runtime::Dimension& dimension = model.dimensions[i];
    dimensions.push_back({{"name", dimension.name},
                          {"field", "dim_" + model.dimension_fields[i]},
                          {"min", dimension.min},
                          {"max", dimension.max}});
  }
  Json kernels = Json::array();
  for (const KernelReport& kernel : model.report.kernels)
    kernels.push_back({{"name", kernel.name},
                       {"nodes", kernel.nodes},
                       {"uses_floats", has(model.float_kernels, kernel.name)}});
  const Json json{{"version", kStandaloneVersion},
                  {"producer", std::string("tilery ") + version()},
                  {"name", model.name},
                  {"target", model.target},
                  {"cpu_features",
                   model.system.c ? std::vector<std::string>() : model.system.host.variant.needs.features},
                  {"dimensions", dimensions},
                  {"inputs", describe(model.inputs, "in_")},
                  {"outputs", describe(model.outputs, "out_")},
                  {"pools", describe(model.pools)},
                  {"constant_pools", describe(model.constant_pools)},
                  {"alignment", model.alignment},
                  {"live_bytes", model.live_bytes},
                  {"scratch_bytes", model.scratch_bytes},
                  {"messages", model.messages},
                  {"kernels", kernels}};
  return indented_text(json);
}

}  // namespace tilery::driver
