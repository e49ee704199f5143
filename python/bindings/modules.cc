#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>

#include "compiler.h"
#include "driver/emit/emit.h"
#include "driver/library.h"
#include "target/parse.h"

namespace tilery::python {
namespace {

using driver::Module;
using driver::ModulePtr;
using Names = std::vector<std::string>;
using Pools = std::vector<std::pair<std::string, int64_t>>;

std::vector<plan::Pool> pools_of(const Pools& given) {
  std::vector<plan::Pool> pools;
  for (const auto& [name, limit] : given) pools.push_back({name, limit});
  return pools;
}

nb::bytes emit(const Request& request, const std::string& kind, const nb::bytes& folder,
               const std::string& name, const Pools& pools, const Pools& constant_pools,
               const nb::bytes& database) {
  driver::CompileOptions options = request.options;
  options.db = string_of(database);
  options.progress = [](std::string_view, double) { check_signals(); };
  const std::string path = string_of(folder);
  return to_bytes(without_gil([&] {
    return to_json(driver::emit(request.source, options, driver::parse_emit_kind(kind),
                                {name, pools_of(pools), pools_of(constant_pools)}, path));
  }));
}

ModulePtr to_module(const Request& request, const std::string& name) {
  return without_gil([&] { return compile_standalone(request.source, request.options, {name}).module; });
}

void export_library(const Module& self, const nb::bytes& path, const nb::bytes& spelling,
                    bool is_system_library) {
  const std::string name = string_of(path), target_text = string_of(spelling);
  without_gil([&] {
    const target::Target target = target::parse(target_text);
    write_file(name, driver::export_library(
                         self, {.kind = driver::library_kind_of(name),
                                .cpu = target::standalone_system(target).host.cpu,
                                .is_system_library = is_system_library || target.get<bool>("system-lib")}));
  });
}

int32_t call(const Module& self, const std::string& name, bool query_imports,
             const std::vector<uintptr_t>& addresses, const std::vector<int64_t>& dims) {
  std::vector<void*> buffers(addresses.size());
  std::ranges::transform(addresses, buffers.begin(),
                         [](uintptr_t address) { return std::bit_cast<void*>(address); });
  return without_gil(
      [&] { return self.function(name, query_imports)(buffers.data(), dims.data(), nullptr); });
}

ModulePtr make_module(const std::string& kind, const nb::bytes& bytes, const std::string& format,
                      const Names& functions) {
  const std::string contents = string_of(bytes);
  return without_gil([&] {
    if (kind == "source") return driver::source_module(contents, format, functions);
    return kind == "device" ? driver::device_module(contents, format, functions)
                            : driver::static_library_module(bytes_of(contents), functions);
  });
}

ModulePtr make_constants(const std::vector<std::pair<std::string, nb::bytes>>& constants) {
  std::vector<Module::Part> parts;
  for (const auto& [name, contents] : constants) parts.push_back({name, string_of(contents)});
  return without_gil([&] { return driver::constants_module(std::move(parts)); });
}

nb::list parts_of(const Module& self) {
  nb::list parts;
  for (const Module::Part& part : self.parts)
    parts.append(nb::make_tuple(part.name, to_bytes(part.contents)));
  return parts;
}

}  // namespace

void bind_modules(nb::module_& module, nb::class_<Request>& request) {
  request.def("emit", emit).def("to_module", to_module);
  module.def("symbol_prefix_for", [](const std::string& text) { return driver::symbol_prefix_for(text); });
  nb::class_<Module>(module, "Module")
      .def_static("make", make_module)
      .def_static("make_constants", make_constants)
      .def_static("load",
                  [](const nb::bytes& path) {
                    const std::string name = string_of(path);
                    return without_gil([&] { return driver::load_module(name); });
                  })
      .def("kind",
           [](const Module& self) {
             return std::string(Module::kKindNames.at(static_cast<size_t>(self.kind)));
           })
      .def_ro("format", &Module::format)
      .def_ro("functions", &Module::functions)
      .def_ro("imports", &Module::imports)
      .def("parts", parts_of)
      .def("is_dso_exportable", &Module::is_dso_exportable)
      .def("implements_function",
           [](const Module& self, const std::string& name, bool query_imports) {
             return self.implements_function(name, query_imports);
           })
      .def("require_function",
           [](const Module& self, const std::string& name, bool query_imports) {
             without_gil([&] { self.function(name, query_imports); });
           })
      .def("import_module",
           [](Module& self, const ModulePtr& other) { without_gil([&] { self.import_module(other); }); })
      .def("export_library", export_library)
      .def("call", call);
}

}  // namespace tilery::python
