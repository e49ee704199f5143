// What the files of the module _compiler share.
#pragma once

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "common.h"
#include "driver/compile.h"

// A str, whose bytes that are not UTF-8 survive the round trip, as in `encode` and `decode`.
template <>
struct nanobind::detail::type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, uint8_t, cleanup_list*) noexcept {
    const object encoded = steal(PyUnicode_AsEncodedString(source.ptr(), "utf-8", "surrogateescape"));
    if (!encoded.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(PyBytes_AsString(encoded.ptr()), PyBytes_Size(encoded.ptr()));
    return true;
  }

  static handle from_cpp(const std::string& text, rv_policy, cleanup_list*) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  }
};

namespace tilery::python {

// A model, and the options that decide its kernels.
struct Request {
  driver::ModelSource source;
  driver::CompileOptions options;
  nb::object owner;  // of the source's bytes
};

// From a tilery.backends.Backend.
api::backends::Backend backend_from(nb::handle given);

void bind_graphs(nb::module_& module);
void bind_modules(nb::module_& module, nb::class_<Request>& request);
void bind_targets(nb::module_& module);
void bind_tensor_expressions(nb::module_& module);
void bind_tuning(nb::module_& module, nb::class_<Request>& request);

}  // namespace tilery::python
