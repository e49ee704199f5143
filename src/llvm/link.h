// Linking, which needs no toolchain and no file of the system.
#pragma once

#include "llvm/compile.h"
#include "support/bytes.h"

namespace tilery::native {

struct LinkOptions {
  std::string soname;
  // If some objects come from elsewhere, they may use the C and C++ libraries and what the process has, and
  // errors are the user's. Otherwise the library imports only what llvm/math_library.h lists.
  bool is_open = false;
};

Binary link_shared_library(std::span<const Binary> objects, const Cpu& cpu, const LinkOptions& options = {});
// One object file.
Binary link_object(std::span<const Binary> objects, const LinkOptions& options);
// A static library of one member.
Binary archive(const Binary& object, const std::string& name);

// The functions that an ELF object file exports. Throws InvalidInput for anything else.
std::vector<std::string> functions_in(Bytes object);

}  // namespace tilery::native
