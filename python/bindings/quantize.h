#pragma once

#include <nanobind/nanobind.h>

namespace tilery::python {

void bind_quantizing(nanobind::module_& module);

}  // namespace tilery::python
