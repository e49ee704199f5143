#pragma once

#include <optional>

#include "support/bytes.h"

namespace tilery {

bool is_elf(Bytes file);

// The contents of the first section of that name, in a little-endian ELF file of any architecture. Throws
// InvalidModel if the file's structure is broken.
std::optional<Bytes> find_elf_section(Bytes file, std::string_view name);

}  // namespace tilery
