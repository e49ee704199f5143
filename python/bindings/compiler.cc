#include "common.h"
#include "driver/compile.h"

namespace tilery::python {
namespace {

// Between the compiler's steps, so that Ctrl-C stops it.
void check_signals(std::string_view, double) {
  const nb::gil_scoped_acquire acquired;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

nb::bytes compile(const nb::bytes& model, bool is_path, const nb::bytes& target, const nb::dict& shapes,
                  const nb::dict& dims, const nb::list& output_names, const nb::bytes& dump_directory,
                  int output_descriptor) {
  driver::CompileOptions options{
      .target = string_of(target), .dump_directory = string_of(dump_directory), .progress = check_signals};
  for (const auto [name, sizes] : shapes) {
    std::vector<int64_t>& shape = options.shapes[string_of(name)];
    for (const nb::handle size : sizes) shape.push_back(nb::cast<int64_t>(size));
  }
  for (const auto [name, range] : dims)
    options.dims[string_of(name)] = {nb::cast<int64_t>(range[0]), nb::cast<int64_t>(range[1])};
  for (const nb::handle name : output_names) options.output_names.push_back(string_of(name));

  driver::ModelSource source = bytes_of(view_of(model));
  if (is_path) source = std::filesystem::path(view_of(model));
  return to_bytes(without_gil([&] {
    File output = duplicate(output_descriptor);
    return to_json(driver::compile(source, options, output));
  }));
}

}  // namespace
}  // namespace tilery::python

NB_MODULE(_compiler, module) { module.def("compile", tilery::python::compile); }
