#include <algorithm>

#include "backend/c/spelling.h"
#include "driver/emit/files.h"
#include "support/error.h"
#include "support/text.h"

namespace tilery::driver {
namespace {

using fmt::format;
using Port = StandaloneModel::Port;

constexpr std::string_view kCommonTypes =
#include "common_types.txt.inc"
    ;

std::vector<plan::Pool> used_pools(const StandaloneModel& model) {
  std::vector<plan::Pool> pools = model.pools;
  std::erase_if(pools, [](const plan::Pool& pool) { return pool.size == 0; });
  return pools;
}

std::string macros(const StandaloneModel& model) {
  const auto define = [&](const std::string& suffix, int64_t value) {
    return format("#define {} {}\n", macro_name(model, suffix), value);
  };
  std::string text = "/* The most elements of each tensor. */\n";
  for (const auto& [prefix, ports] : {std::pair{"in", &model.inputs}, {"out", &model.outputs}}) {
    for (const Port& port : *ports)
      text += define(format("{}_{}_count", prefix, port.field),
                     port.largest_bytes / size_in_bytes(port.info.dtype));
  }
  text += "\n/* The pools, and the multiple at which each must start. */\n";
  for (const plan::Pool& pool : model.pools) text += define(format("pool_{}_bytes", pool.name), pool.size);
  text += define("alignment", model.alignment);
  if (!model.system.c)
    text += "\n/* For each thread of a `parallel_for`, aligned as a pool. */\n" +
            define("scratch_bytes", model.scratch_bytes);
  return text;
}

std::string call_and_run(const StandaloneModel& model) {
  std::string fields, buffers, dims;
  const auto add_buffer = [&](const std::string& declaration, const std::string& name,
                              const std::string& note) {
    fields += format("  {}; {}\n", declaration, c::comment(note));
    buffers += format("(void*)(uintptr_t)call->{}, ", name);
  };
  const auto add_port = [&](const Port& port, std::string_view qualifier, const std::string& name) {
    add_buffer(format("{}{}* {}", qualifier, c::type_name(port.info.dtype), name), name,
               format("{}: {}{}", port.info.name, name_of(port.info.dtype), to_string(port.info.shape)));
  };
  for (const Port& port : model.inputs) add_port(port, "const ", "in_" + port.field);
  for (const Port& port : model.outputs) add_port(port, "", "out_" + port.field);
  for (const Port& port : model.outputs) {
    if (!port.has_fixed_shape)
      add_buffer(format("int64_t shape_{}[{}]", port.field, port.info.shape.size()), "shape_" + port.field,
                 "the run sets this");
  }
  for (const plan::Pool& pool : used_pools(model))
    add_buffer("void* pool_" + pool.name, "pool_" + pool.name,
               macro_name(model, format("pool_{}_bytes", pool.name)));
  // So that a caller's code need not change with the model.
  for (const plan::Pool& pool : model.pools) {
    if (pool.size == 0) fields += format("  void* pool_{}; /* not used */\n", pool.name);
  }
  for (size_t i = 0; i < model.dimensions.size(); ++i) {
    const runtime::Dimension& dimension = model.dimensions[i];
    fields += format("  int64_t dim_{}; {}\n", model.dimension_fields[i],
                     c::comment(format("{}: from {} to {}", dimension.name, dimension.min, dimension.max)));
    dims += format("call->dim_{}, ", model.dimension_fields[i]);
  }
  std::string context = model.system.c ? "NULL" : "call->threads";
  std::string devices;
  for (const std::string& device : model.devices) {
    fields += format("  void* device_{0}; /* for the driver calls of the back end {0} */\n", device);
    devices += format("call->device_{}, ", device);
  }
  if (!devices.empty()) {
    devices = format("  void* const devices[] = {{{}NULL}};\n", devices);
    context = "devices";
  }
  if (!model.system.c) fields += "  const tly_threads* threads; /* NULL to use only the caller's */\n";
  return format(
      R"(/* Tensors are dense and row-major. No output or pool may overlap anything else. A pool keeps nothing between
 * runs, so models that take turns may share it. */
typedef struct {{
{1}}} {0}_call;

int32_t {0}_invoke(void* const* buffers, const int64_t* dims, const void* threads);

/* Returns zero, or a status for {0}_message. */
static inline int32_t {0}_run({0}_call* call) {{
  void* const buffers[] = {{{2}NULL}};
  const int64_t dims[] = {{{3}0}};
{5}  return {0}_invoke(buffers, dims, {4});
}}
)",
      model.name, fields, buffers, dims, context, devices);
}

std::string message_function(const StandaloneModel& model) {
  std::string cases;
  for (size_t i = 0; i < model.messages.size(); ++i)
    cases += format("    case {}: return {};\n", i + 1, c::string_literal(model.messages[i]));
  return format(
      "static inline const char* {}_message(int32_t status) {{\n  switch (status) {{\n    case 0: return "
      "\"success\";\n{}    default: return \"unknown status\";\n  }}\n}}\n",
      model.name, cases);
}

std::string metadata_function(const StandaloneModel& model) {
  std::string text = format(
      "/* It takes memory only if it is called. */\nstatic inline const tly_model* {}_metadata(void) {{\n",
      model.name);
  // C has no empty arrays.
  const auto array = [&](std::string_view type, const std::string& name,
                         const std::vector<std::string>& items) {
    if (!items.empty())
      text += format("  static const {} {}[] = {{{}}};\n", type, name, comma_list(items, std::identity()));
    return items.empty() ? "NULL" : name;
  };
  const auto tensors = [&](const std::string& name, const std::vector<Port>& ports) {
    std::vector<std::string> items;
    for (const Port& port : ports) {
      std::vector<std::string> shape, largest;
      for (const runtime::Extent& extent : port.info.shape)
        shape.push_back(std::to_string(extent.fixed.value_or(-1)));
      for (const int64_t size : port.largest_shape) largest.push_back(std::to_string(size));
      const std::string shapes = array("int64_t", format("{}_{}_shape", name, items.size()), shape);
      items.push_back(format("{{{}, \"{}\", {}, {}, {}, {}}}", c::string_literal(port.info.name),
                             name_of(port.info.dtype), shape.size(), shapes,
                             port.has_fixed_shape
                                 ? shapes
                                 : array("int64_t", format("{}_{}_largest", name, items.size()), largest),
                             port.largest_bytes));
    }
    return array("tly_tensor", name, items);
  };
  std::vector<std::string> dimensions, pools;
  for (const runtime::Dimension& dimension : model.dimensions)
    dimensions.push_back(
        format("{{{}, {}, {}}}", c::string_literal(dimension.name), dimension.min, dimension.max));
  for (const plan::Pool& pool : used_pools(model))
    pools.push_back(format("{{\"{}\", {}}}", pool.name, pool.size));
  const std::array arrays{array("tly_dimension", "dimensions", dimensions), tensors("inputs", model.inputs),
                          tensors("outputs", model.outputs), array("tly_pool", "pools", pools)};
  return text +
         format("  static const tly_model model = {{\"{}\", {}, {}, {}, {}, {}}};\n  return &model;\n}}\n",
                model.name, dimensions.size(), model.inputs.size(), model.outputs.size(), pools.size(),
                comma_list(arrays, std::identity()));
}

}  // namespace

std::string macro_name(const StandaloneModel& model, std::string_view suffix) {
  std::string name = format("{}_{}", model.name, suffix);
  std::ranges::transform(name, name.begin(),
                         [](char c) { return c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c; });
  return name;
}

std::string header_of(const StandaloneModel& model) {
  return format(R"(#ifndef TLY_{0}
#define TLY_{0}

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{1}
{2}
{3}
{4}
{5}
#ifdef __cplusplus
}}
#endif

#endif
)",
                macro_name(model, "h"), kCommonTypes, macros(model), call_and_run(model),
                message_function(model), metadata_function(model));
}

}  // namespace tilery::driver
