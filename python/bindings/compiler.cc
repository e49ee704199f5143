#include "compiler.h"

#include "api/graph_state.h"
#include "quantize.h"

namespace tilery::python {
namespace {

// The model is a graph, or the bytes of a file or of its path.
void make_request(Request* self, const nb::object& model, bool is_path, const nb::list& targets,
                  const std::map<std::string, std::vector<int64_t>>& shapes,
                  const std::map<std::string, std::pair<int64_t, int64_t>>& dims,
                  const std::vector<std::string>& output_names, bool winograd,
                  const api::CustomOperators& custom, const std::map<std::string, std::string>& pins,
                  const std::string& ties, const nb::list& backends, const std::string& partition) {
  Request request{{}, {strings_of(targets), shapes, {}, output_names}, model};
  for (const auto& [name, range] : dims) request.options.dims[name] = {range.first, range.second};
  request.options.winograd = winograd;
  request.options.pins = pins;
  request.options.ties = without_gil([&] { return driver::parse_ties(ties); });
  request.options.partition.mode = without_gil([&] { return driver::parse_partition(partition); });
  for (const nb::handle backend : backends)
    request.options.partition.backends.push_back(backend_from(backend));
  request.options.custom_ops = without_gil([&] { return api::to_converters(custom); });
  if (nb::isinstance<api::Graph>(model)) {
    request.source = nb::cast<const api::Graph&>(model).state()->make;
  } else if (is_path) {
    request.source = std::filesystem::path(string_of(model));
  } else {
    request.source = bytes_of(view_of(nb::cast<nb::bytes>(model)));
  }
  new (self) Request(std::move(request));
}

nb::bytes compile(const Request& request, const nb::bytes& dump, const nb::bytes& database,
                  const nb::bytes& weights_path, size_t weights_limit, int output_descriptor) {
  driver::CompileOptions options = request.options;
  options.dump = string_of(dump);
  options.db = string_of(database);
  options.progress = [](std::string_view, double) { check_signals(); };
  options.weights_limit = weights_limit;
  const std::string weights_name = string_of(weights_path);
  return to_bytes(without_gil([&] {
    File output = duplicate(output_descriptor);
    std::optional<AtomicFile> weights;
    if (!weights_name.empty()) options.weights_file = &weights.emplace(weights_name).file();
    const driver::Report report = driver::compile(request.source, options, output);
    if (weights) weights->commit();
    return to_json(report);
  }));
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const api::Error& error) {
    set_python_error(api::to_internal(error));
  }
}

}  // namespace
}  // namespace tilery::python

NB_MODULE(_compiler, module) {
  using namespace tilery::python;
  nb::register_exception_translator(translate);
  nb::class_<Request> request(module, "Request");
  request.def("__init__", make_request).def("compile", compile);
  bind_modules(module, request);
  bind_targets(module);
  bind_tensor_expressions(module);
  bind_graphs(module);
  bind_tuning(module, request);
  bind_quantizing(module);
}
