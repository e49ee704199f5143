// What the files of the module _compiler share.
#pragma once

#include "common.h"

namespace tilery::python {

void bind_targets(nb::module_& module);

}  // namespace tilery::python
