// Making modules, and exporting a tree of them. Each maker checks what it is given.
#pragma once

#include <filesystem>

#include "graph/external.h"
#include "llvm/compile.h"
#include "runtime/module.h"

namespace tilery::driver {

using runtime::Module;
using runtime::ModulePtr;

void require_identifier(const std::string& name);

ModulePtr compiled_module(std::span<const native::Binary> objects, std::vector<std::string> functions);
// `format` is "c", "cc" or "cpp". The functions must have C linkage.
ModulePtr source_module(std::string text, std::string format, std::vector<std::string> functions);
ModulePtr static_library_module(Bytes object, std::vector<std::string> functions);
// One for each different object that these calls need.
std::vector<ModulePtr> external_modules(std::span<const graph::External* const> calls);
ModulePtr device_module(std::string code, std::string format, std::vector<std::string> functions);
ModulePtr constants_module(std::vector<Module::Part> constants);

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
