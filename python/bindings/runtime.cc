#include "runtime.h"

#include <nanobind/stl/shared_ptr.h>

#include <algorithm>
#include <deque>

#include "runtime/model.h"
#include "runtime/rpc/remote_model.h"
#include "support/version.h"

namespace tilery::python {
namespace {

using namespace runtime;

struct SharedArtifact {
  std::shared_ptr<const Artifact> artifact;
};

nb::list run(const Runnable& model, const nb::list& inputs) {
  const NamedInputs named(inputs);
  std::vector<Tensor> results = without_gil([&] { return model.run(named.views_for(model), SignalPoll()); });
  nb::list outputs;
  for (Tensor& result : results) outputs.append(to_numpy(std::move(result)));
  return outputs;
}

nb::list describe(const std::vector<TensorInfo>& tensors) {
  nb::list list;
  for (const TensorInfo& tensor : tensors) {
    nb::list shape;
    for (const Extent& extent : tensor.shape)
      shape.append(extent.fixed ? nb::cast(*extent.fixed) : to_bytes(extent.text));
    list.append(nb::make_tuple(to_bytes(tensor.name), to_bytes(name_of(tensor.dtype)), shape,
                               to_bytes(kRoleNames[static_cast<size_t>(tensor.role)])));
  }
  return list;
}

nb::list describe(const Properties& properties) {
  nb::list list;
  for (const auto& [key, value] : properties) list.append(nb::make_tuple(to_bytes(key), to_bytes(value)));
  return list;
}

SharedArtifact open_path(const nb::bytes& path) {
  const std::string name = string_of(path);
  return {without_gil([&] { return std::make_shared<Artifact>(name); })};
}

SharedArtifact open_descriptor(int descriptor) {
  return {without_gil([&] { return std::make_shared<Artifact>(duplicate(descriptor)); })};
}

SharedArtifact open_bytes(const nb::bytes& contents) {
  const Bytes bytes = bytes_of(view_of(contents));
  return {without_gil([&] { return std::make_shared<Artifact>(Artifact::from_bytes(bytes)); })};
}

void save(const SharedArtifact& self, const nb::bytes& path) {
  const std::string name = string_of(path);
  without_gil([&] { write_file(name, self.artifact->bytes()); });
}

// Each of the named weights is a dense array of bytes.
std::shared_ptr<Runnable> load(const SharedArtifact& self, int threads, bool spin, bool verify_weights,
                               const nb::bytes& weights_path, const nb::dict& named_weights,
                               const nb::bytes& device, const nb::bytes& variant, nb::handle connection) {
  LoadOptions options{threads,           spin, verify_weights, {string_of(weights_path)}, string_of(device),
                      string_of(variant)};
  std::deque<BorrowedArray> arrays;
  for (const auto [name, array] : named_weights) {
    const TensorView view = arrays.emplace_back(DType::UInt8, array).view();
    options.weights.named[string_of(name)] = {static_cast<const std::byte*>(view.data),
                                              static_cast<size_t>(view.shape[0])};
  }
  if (connection.is_none())
    return without_gil([&] { return std::make_shared<Model>(self.artifact, options); });
  const auto remote = nb::cast<std::shared_ptr<rpc::Connection>>(connection);
  return without_gil(
      [&] { return std::make_shared<rpc::RemoteModel>(remote, self.artifact, options, SignalPoll()); });
}

nb::list variant_names(const SharedArtifact& self) {
  nb::list names;
  for (const Variant& variant : self.artifact->manifest().variants) names.append(to_bytes(variant.name));
  return names;
}

const Signature& signature_of(const SharedArtifact& self) {
  return self.artifact->manifest().entries.front();
}

}  // namespace
}  // namespace tilery::python

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro fixes the signature
NB_MODULE(_runtime, module) {
  using namespace tilery::python;
  // Daemon threads and module globals may still hold models at exit, which is no leak.
  nb::set_leak_warnings(false);
  module.attr("version") = tilery::version();
  module.attr("max_threads") = ThreadPool::kMaxThreads;

  module.def("num_threads", [] { return ThreadPool::shared()->threads(); });
  module.def("set_num_threads",
             [](int threads) { without_gil([&] { ThreadPool::shared()->resize(threads); }); });
  bind_devices(module);
  bind_tensor(module);
  bind_executor(module);
  bind_profiler(module);
  bind_remote(module);
  bind_vta(module);

  nb::class_<Runnable>(module, "Model")
      .def("run", run)
      .def("threads", &Runnable::threads)
      .def("device", [](const Runnable& self) { return to_bytes(self.device_name()); })
      .def("variant", [](const Runnable& self) { return to_bytes(self.variant_name()); })
      .def("function_name", [](const Runnable& self) { return to_bytes(self.signature().name); });
  const nb::arg required;
  nb::class_<SharedArtifact>(module, "Artifact")
      .def_static("open_path", open_path)
      .def_static("open_descriptor", open_descriptor)
      .def_static("open_bytes", open_bytes)
      .def("save", save)
      .def("load", load, required, required, required, required, required, required, required,
           nb::arg().none())
      .def("variants", variant_names)
      .def("inputs", [](const SharedArtifact& self) { return describe(signature_of(self).inputs); })
      .def("outputs", [](const SharedArtifact& self) { return describe(signature_of(self).outputs); })
      .def("metadata",
           [](const SharedArtifact& self) { return describe(self.artifact->manifest().metadata); });
}
