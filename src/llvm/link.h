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
  std::vector<std::string> libraries;  // further shared ones that an open library needs
  std::vector<std::string> wanted;     // symbols, for which members of static libraries are taken
};

Binary link_shared_library(std::span<const Binary> objects, const Cpu& cpu, const LinkOptions& options = {});
// One object file.
Binary link_object(std::span<const Binary> objects, const LinkOptions& options);
// A static library of one member.
Binary archive(const Binary& object, const std::string& name);

// These take an ELF object file, or a static library of them, and throw InvalidInput for anything else.
std::vector<std::string> functions_in(Bytes object);
void require_architecture(Bytes object, const Cpu& cpu);
bool is_archive(Bytes object);

}  // namespace tilery::native
