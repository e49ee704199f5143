#include <nanobind/ndarray.h>

#include <algorithm>
#include <chrono>
#include <deque>

#include "common.h"
#include "runtime/model.h"
#include "support/version.h"

namespace tilery::python {
namespace {

using namespace runtime;

struct SharedArtifact {
  std::shared_ptr<const Artifact> artifact;
};

// An array's memory, held through the buffer protocol, which unlike DLPack allows any strides and alignment.
class BorrowedArray {
 public:
  BorrowedArray(DType dtype, nb::handle array) : dtype_(dtype) {
    if (PyObject_GetBuffer(array.ptr(), &buffer_, PyBUF_STRIDES) != 0) throw nb::python_error();
    shape_.assign(buffer_.shape, buffer_.shape + buffer_.ndim);
    strides_.assign(buffer_.strides, buffer_.strides + buffer_.ndim);
  }
  BorrowedArray(const BorrowedArray&) = delete;
  BorrowedArray& operator=(const BorrowedArray&) = delete;
  ~BorrowedArray() { PyBuffer_Release(&buffer_); }

  TensorView view() const { return {dtype_, shape_, buffer_.buf, strides_}; }

 private:
  DType dtype_;
  Py_buffer buffer_{};
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
};

// The types that NumPy lacks cross as unsigned integers.
nb::dlpack::dtype dlpack_type(DType type) {
  using Code = nb::dlpack::dtype_code;
  Code code = Code::UInt;
  if (type == DType::Bool) code = Code::Bool;
  if (is_signed_integer(type)) code = Code::Int;
  if (is_float(type) && type != DType::BFloat16) code = Code::Float;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_in_bytes(type)), 1};
}

nb::object to_numpy(Tensor result) {
  auto* tensor = new Tensor(std::move(result));
  const nb::capsule owner(tensor, [](void* owned) noexcept { delete static_cast<Tensor*>(owned); });
  const std::vector<size_t> shape(tensor->shape().begin(), tensor->shape().end());
  return nb::ndarray<nb::numpy>(tensor->bytes().data(), shape.size(), shape.data(), owner, nullptr,
                                dlpack_type(tensor->dtype()))
      .cast();
}

// Lets Ctrl-C end a long loop. Taking the GIL at every iteration would stall on busy Python threads.
class SignalPoll {
 public:
  void operator()() {
    const auto now = std::chrono::steady_clock::now();
    if (now - last_ < std::chrono::milliseconds(100)) return;
    last_ = now;
    check_signals();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

nb::list run(const Model& model, const nb::list& inputs) {
  std::vector<std::string> names;
  std::deque<BorrowedArray> arrays;
  for (const nb::handle input : inputs) {
    names.push_back(string_of(input[0]));
    arrays.emplace_back(dtype_named(string_of(input[1])).value(), input[2]);
  }
  std::vector<Tensor> results = without_gil([&] {
    std::vector<TensorView> views;
    for (const size_t position :
         model.match_inputs(std::vector<std::string_view>(names.begin(), names.end()))) {
      views.push_back(arrays[position].view());
    }
    return model.run(views, SignalPoll());
  });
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
Model* load(const SharedArtifact& self, int threads, bool spin, bool verify_weights,
            const nb::bytes& weights_path, const nb::dict& named_weights) {
  LoadOptions options{threads, spin, verify_weights, {string_of(weights_path)}};
  std::deque<BorrowedArray> arrays;
  for (const auto [name, array] : named_weights) {
    const TensorView view = arrays.emplace_back(DType::UInt8, array).view();
    options.weights.named[string_of(name)] = {static_cast<const std::byte*>(view.data),
                                              static_cast<size_t>(view.shape[0])};
  }
  return without_gil([&] { return new Model(self.artifact, options); });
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

  nb::class_<Model>(module, "Model").def("run", run).def("threads", &Model::threads);
  nb::class_<SharedArtifact>(module, "Artifact")
      .def_static("open_path", open_path)
      .def_static("open_descriptor", open_descriptor)
      .def_static("open_bytes", open_bytes)
      .def("save", save)
      .def("load", load, nb::rv_policy::take_ownership)
      .def("inputs", [](const SharedArtifact& self) { return describe(signature_of(self).inputs); })
      .def("outputs", [](const SharedArtifact& self) { return describe(signature_of(self).outputs); })
      .def("metadata",
           [](const SharedArtifact& self) { return describe(self.artifact->manifest().metadata); });
}
