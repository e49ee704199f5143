// Exporting a tree of modules as a library, and loading one.
#pragma once

#include <filesystem>

#include "driver/modules.h"

namespace tilery::driver {

struct ExportOptions {
  enum class Kind { Shared, Static, Object };

  Kind kind = Kind::Shared;
  native::Cpu cpu;
  std::string name = "library";  // without "lib" or an extension
  bool has_soname = false;
  bool is_system_library = false;  // whose functions register themselves
};

// By its extension.
ExportOptions::Kind library_kind_of(const std::filesystem::path& path);

// Source modules need this machine's C or C++ compiler. Two definitions of a name are an error.
native::Binary export_library(const Module& root, const ExportOptions& options);

// A shared library, or an object file, which is linked first.
ModulePtr load_module(const std::filesystem::path& path);

}  // namespace tilery::driver
