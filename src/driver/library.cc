#include "driver/library.h"

#include <algorithm>
#include <set>

#include "backend/external/toolchain.h"
#include "llvm/link.h"
#include "support/elf.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/mapped_file.h"
#include "support/text.h"
#include "target/cpu_target.h"

namespace tilery::driver {
namespace {

using native::Binary;
using Names = std::vector<std::string>;

Binary binary_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

Binary compile_source(const Module& module, const native::Cpu& cpu) {
  Binary object =
      binary_of(bytes_of(external::compile_source({module.parts.at(0).contents, module.format}, cpu)));
  require_functions(object, module.functions, "the source");
  return object;
}

void require_exportable(const std::vector<const Module*>& modules) {
  std::set<std::string_view> symbols;
  const auto define = [&](const std::string& name) {
    if (!symbols.insert(name).second) throw invalid_input("the symbol '{}' is defined twice", name);
  };
  for (const Module* module : modules) {
    if (!module->is_dso_exportable()) {
      if (module->kind == Module::Kind::Constants)
        std::ranges::for_each(module->parts, define, &Module::Part::name);
    } else if (module->library) {
      throw invalid_input("a module that was loaded from a library cannot be exported again");
    }
    std::ranges::for_each(module->functions, define);
  }
}

}  // namespace

ExportOptions::Kind library_kind_of(const std::filesystem::path& path) {
  if (path.extension() == ".so") return ExportOptions::Kind::Shared;
  if (path.extension() == ".a") return ExportOptions::Kind::Static;
  if (path.extension() == ".o") return ExportOptions::Kind::Object;
  throw invalid_input("a library's name ends in .so, .a or .o, and '{}' does not", path.string());
}

Binary export_library(const Module& root, const ExportOptions& options) {
  const std::vector<const Module*> modules = modules_in(root);
  require_exportable(modules);
  const std::string tree = describe_tree(root);
  std::vector<native::Constant> constants{{.contents = tree, .section = runtime::kModuleSection}};
  std::vector<Binary> objects(1);  // the first is for the constants
  Names registered;
  native::LinkOptions link{options.has_soname ? fmt::format("lib{}.so", options.name) : "",
                           options.is_system_library};
  for (const Module* module : modules) {
    link.is_open |= module->kind == Module::Kind::Source || module->kind == Module::Kind::StaticLibrary;
    for (const std::string& library : module->libraries) add_once(link.libraries, library);
    if (module->kind == Module::Kind::StaticLibrary)
      link.wanted = concatenated(std::move(link.wanted), module->functions);
    if (options.is_system_library && module->is_dso_exportable())
      registered.insert(registered.end(), module->functions.begin(), module->functions.end());
    for (const Module::Part& part : module->parts) {
      if (module->kind == Module::Kind::Constants)
        constants.push_back({part.name, part.contents, part.section});
      if (module->is_dso_exportable())
        objects.push_back(module->kind == Module::Kind::Source ? compile_source(*module, options.cpu)
                                                               : binary_of(bytes_of(part.contents)));
    }
  }
  objects.front() = native::compile_data(constants, registered, options.cpu);
  if (options.kind == ExportOptions::Kind::Shared)
    return native::link_shared_library(objects, options.cpu, link);
  const Binary object = native::link_object(objects, link);
  return options.kind == ExportOptions::Kind::Object ? object : native::archive(object, options.name + ".o");
}

ModulePtr load_module(const std::filesystem::path& path) {
  const MappedFile file(path);
  try {
    if (path.extension() != ".o") return runtime::load_module(file.bytes());
    const native::Cpu host = target::reproducible_host().cpu;
    const Names functions = native::functions_in(file.bytes());
    if (find_elf_section(file.bytes(), runtime::kModuleSection))
      return runtime::load_module(
          native::link_shared_library(std::array{binary_of(file.bytes())}, host, {.is_open = true}));
    return runtime::load_module(
        export_library(*static_library_module(file.bytes(), functions), {.cpu = host}));
  } catch (const Error& error) {
    throw error.within(in_quotes(path.string()));
  }
}

}  // namespace tilery::driver
