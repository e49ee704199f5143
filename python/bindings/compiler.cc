#include "compiler.h"

#include <optional>

#include "driver/compile.h"

namespace tilery::python {
namespace {

nb::bytes compile(const nb::bytes& model, bool is_path, const nb::list& targets, const nb::dict& shapes,
                  const nb::dict& dims, const nb::list& output_names, const nb::bytes& dump_directory,
                  const nb::bytes& weights_path, size_t weights_limit, bool winograd, int output_descriptor) {
  driver::CompileOptions options{.targets = strings_of(targets),
                                 .dump_directory = string_of(dump_directory),
                                 .progress = [](std::string_view, double) { check_signals(); }};
  for (const auto [name, sizes] : shapes) {
    std::vector<int64_t>& shape = options.shapes[string_of(name)];
    for (const nb::handle size : sizes) shape.push_back(nb::cast<int64_t>(size));
  }
  for (const auto [name, range] : dims)
    options.dims[string_of(name)] = {nb::cast<int64_t>(range[0]), nb::cast<int64_t>(range[1])};
  options.output_names = strings_of(output_names);

  options.weights_limit = weights_limit;
  options.winograd = winograd;
  const std::string weights_name = string_of(weights_path);

  driver::ModelSource source = bytes_of(view_of(model));
  if (is_path) source = std::filesystem::path(view_of(model));
  return to_bytes(without_gil([&] {
    File output = duplicate(output_descriptor);
    std::optional<AtomicFile> weights;
    if (!weights_name.empty()) options.weights_file = &weights.emplace(weights_name).file();
    const driver::Report report = driver::compile(source, options, output);
    if (weights) weights->commit();
    return to_json(report);
  }));
}

}  // namespace
}  // namespace tilery::python

NB_MODULE(_compiler, module) {
  module.def("compile", tilery::python::compile);
  tilery::python::bind_targets(module);
}
