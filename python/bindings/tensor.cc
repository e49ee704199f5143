#include <nanobind/ndarray.h>

#include "runtime.h"
#include "runtime/dlpack.h"

namespace tilery::python {
namespace {

using namespace runtime;

// The types that NumPy lacks cross as unsigned integers.
nb::dlpack::dtype dlpack_type(DType type) {
  using Code = nb::dlpack::dtype_code;
  Code code = Code::UInt;
  if (type == DType::Bool) code = Code::Bool;
  if (is_signed_integer(type)) code = Code::Int;
  if (is_float(type) && type != DType::BFloat16) code = Code::Float;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * size_in_bytes(type)), 1};
}

std::vector<int64_t> shape_of(const nb::list& sizes) {
  std::vector<int64_t> shape;
  for (const nb::handle size : sizes) shape.push_back(nb::cast<int64_t>(size));
  return shape;
}

Tensor empty(const nb::bytes& dtype, const nb::list& sizes, const nb::bytes& device, const nb::bytes& scope) {
  const DType type = dtype_of(dtype);
  const std::vector<int64_t> shape = shape_of(sizes);
  return without_gil([&] { return Tensor(type, shape, device_named(view_of(device)), view_of(scope)); });
}

Tensor wrap(const nb::bytes& dtype, nb::handle array) {
  // The last holder may be any thread, even one that outlives the interpreter.
  const std::shared_ptr<BorrowedArray> borrowed(new BorrowedArray(dtype_of(dtype), array),
                                                [](BorrowedArray* held) {
                                                  if (!nb::is_alive()) return;
                                                  const nb::gil_scoped_acquire acquired;
                                                  delete held;
                                                });
  return without_gil([&] { return Tensor::wrap(borrowed->view(), borrowed, borrowed->is_read_only()); });
}

Tensor view(const Tensor& self, const nb::bytes& dtype, const nb::list& sizes, size_t byte_offset) {
  const DType type = dtype_of(dtype);
  const std::vector<int64_t> shape = shape_of(sizes);
  return without_gil([&] { return self.reinterpret(type, shape, byte_offset); });
}

void copy_from_array(const Tensor& self, const nb::bytes& dtype, nb::handle array) {
  const BorrowedArray source(dtype_of(dtype), array);
  without_gil([&] { self.copy_from(source.view()); });
}

Tensor copy_to(const Tensor& self, const nb::bytes& device, const nb::bytes& scope) {
  return without_gil([&] { return self.copy_to(device_named(view_of(device)), view_of(scope)); });
}

Tensor on_host(const Tensor& self) {
  return &self.device() == &cpu() ? self : without_gil([&] { return self.copy_to(cpu()); });
}

// A consumer renames the capsule, to say that it has taken the tensor over.
template <class Managed>
struct Capsule {
  static constexpr bool kIsVersioned = std::is_same_v<Managed, dlpack::Versioned>;
  static constexpr const char* kFresh = kIsVersioned ? "dltensor_versioned" : "dltensor";
  static constexpr const char* kUsed = kIsVersioned ? "used_dltensor_versioned" : "used_dltensor";

  static Managed* contents(PyObject* capsule) {
    if (!PyCapsule_IsValid(capsule, kFresh)) return nullptr;
    return static_cast<Managed*>(PyCapsule_GetPointer(capsule, kFresh));
  }

  static nb::object make(Managed* managed) {
    PyObject* capsule = PyCapsule_New(managed, kFresh, [](PyObject* self) {
      const nb::error_scope pending;
      if (Managed* unused = contents(self)) unused->release(unused);
    });
    if (capsule) return nb::steal(capsule);
    managed->release(managed);
    throw nb::python_error();
  }

  static Tensor take(nb::handle capsule) {
    Managed* managed = contents(capsule.ptr());
    PyCapsule_SetName(capsule.ptr(), kUsed);
    return without_gil([&] { return dlpack::adopt(managed); });
  }
};

nb::object to_dlpack(const Tensor& self, bool versioned, bool copied) {
  if (!versioned) return Capsule<dlpack::Legacy>::make(without_gil([&] { return dlpack::to_legacy(self); }));
  dlpack::Versioned* managed = without_gil([&] { return dlpack::to_versioned(self); });
  if (copied) managed->flags |= dlpack::Versioned::kCopied;
  return Capsule<dlpack::Versioned>::make(managed);
}

Tensor from_dlpack(nb::handle capsule) {
  if (Capsule<dlpack::Versioned>::contents(capsule.ptr())) return Capsule<dlpack::Versioned>::take(capsule);
  if (Capsule<dlpack::Legacy>::contents(capsule.ptr())) return Capsule<dlpack::Legacy>::take(capsule);
  throw nb::type_error("it gave no DLPack capsule, or one that has been used");
}

nb::list sizes_of(const Tensor& self) {
  nb::list sizes;
  for (const int64_t size : self.shape()) sizes.append(size);
  return sizes;
}

}  // namespace

nb::object to_numpy(Tensor result) {
  auto* tensor = new Tensor(std::move(result));
  const nb::capsule owner(tensor, [](void* owned) noexcept { delete static_cast<Tensor*>(owned); });
  const std::vector<size_t> shape(tensor->shape().begin(), tensor->shape().end());
  return nb::ndarray<nb::numpy>(tensor->bytes().data(), shape.size(), shape.data(), owner, nullptr,
                                dlpack_type(tensor->dtype()))
      .cast();
}

void bind_tensor(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def_static("empty", empty)
      .def_static("wrap", wrap)
      .def_static("from_dlpack", from_dlpack)
      .def("dtype", [](const Tensor& self) { return to_bytes(name_of(self.dtype())); })
      .def("shape", sizes_of)
      .def("nbytes", [](const Tensor& self) { return self.bytes().size(); })
      .def("device", [](const Tensor& self) { return to_bytes(self.device().name()); })
      .def("scope", [](const Tensor& self) { return to_bytes(self.scope()); })
      .def("is_read_only", &Tensor::is_read_only)
      .def("view", view)
      .def("copy_from",
           [](const Tensor& self, const Tensor& source) { without_gil([&] { self.copy_from(source); }); })
      .def("copy_from_array", copy_from_array)
      .def("copy_to", copy_to)
      .def("to_numpy", [](const Tensor& self) { return to_numpy(on_host(self)); })
      .def("to_dlpack", to_dlpack)
      .def("dlpack_device", [](const Tensor& self) {
        return nb::make_tuple(self.device().identity().dlpack_type, self.device().identity().index);
      });
}

}  // namespace tilery::python
