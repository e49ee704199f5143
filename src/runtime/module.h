// Modules: named functions and data, in a tree that exports as one library.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "runtime/kernel_library.h"

namespace tilery::runtime {

struct Module;
using ModulePtr = std::shared_ptr<Module>;

struct Module {
  // The numbers are part of the format.
  enum class Kind {
    Compiled,       // object files that Tilery generated
    Source,         // C or C++
    StaticLibrary,  // an object file from elsewhere
    Device,         // code that only a device's driver can load
    Constants,      // arrays that code can refer to by name
  };
  static constexpr std::array<std::string_view, 5> kKindNames{"compiled", "source", "static_library",
                                                              "device", "constants"};

  struct Part {
    std::string name;  // of a constant
    std::string contents;
    std::string section;  // of a constant; empty for the usual one
  };

  Kind kind;
  std::string format;  // the extension of a file that holds a part
  // Those of the host have the convention of support/kernel_abi.h.
  std::vector<std::string> functions;
  std::vector<Part> parts;
  std::vector<ModulePtr> imports;
  // Set by loading. Code is then here, and no longer in `parts`.
  std::shared_ptr<const KernelLibrary> library;

  std::vector<std::string> libraries;  // shared ones that it needs, until it is exported

  // Whether it is an input of the linker as it stands, or once compiled.
  bool is_dso_exportable() const { return kind != Kind::Device && kind != Kind::Constants; }
  // True even if the function cannot be called yet.
  bool implements_function(std::string_view name, bool query_imports = false) const;
  // Throws unless it can be called.
  KernelFunction function(const std::string& name, bool query_imports = false) const;
  // Throws if that would make a cycle.
  void import_module(const ModulePtr& other);
};

// The module and all that it imports, each once, and each before those that it imports.
std::vector<const Module*> modules_in(const Module& root);

// An exported library has the description of its tree in this section.
inline constexpr std::string_view kModuleSection = ".tilery.modules";
inline constexpr int kModuleVersion = 1;
std::string describe_tree(const Module& root);

// Brings back the tree of a shared library. That runs its initialisers.
ModulePtr load_module(Bytes shared_library);

}  // namespace tilery::runtime
