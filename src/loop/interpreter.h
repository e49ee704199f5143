#pragma once

#include <cstddef>
#include <span>

#include "loop/ir.h"

namespace tilery::loop {

using Bytes = std::vector<std::byte>;

// The reference semantics of a function, scheduled or not, before lowering. `inputs` need no alignment, and
// `dims` gives a value to each of `function.dims`. Returns the outputs. A failed check is an InvalidInput
// error; an access out of bounds, or a read of an element never written, is an internal one.
std::vector<Bytes> interpret(const Function& function, const std::vector<std::span<const std::byte>>& inputs,
                             std::span<const int64_t> dims = {});

}  // namespace tilery::loop
