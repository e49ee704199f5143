#include "driver/modules.h"

#include <algorithm>
#include <set>

#include "backend/external/toolchain.h"
#include "llvm/link.h"
#include "support/elf.h"
#include "support/error.h"
#include "support/file.h"
#include "support/lists.h"
#include "support/mapped_file.h"
#include "support/suggest.h"
#include "support/text.h"
#include "target/cpu_target.h"

namespace tilery::driver {
namespace {

using Kind = Module::Kind;
using native::Binary;
using Names = std::vector<std::string>;

Binary binary_of(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

ModulePtr make(Kind kind, std::string format, Names functions, std::vector<Module::Part> parts) {
  std::ranges::for_each(functions, require_identifier);
  return std::make_shared<Module>(Module{kind, std::move(format), std::move(functions), std::move(parts)});
}

ModulePtr object_module(std::string_view contents, Names functions) {
  return make(Kind::StaticLibrary, native::is_archive(bytes_of(contents)) ? "a" : "o", std::move(functions),
              {{.contents = std::string(contents)}});
}

void require_functions(Bytes object, const Names& claimed, std::string_view what) {
  const Names defined = native::functions_in(object);
  const std::set<std::string_view> found(defined.begin(), defined.end());
  for (const std::string& name : claimed) {
    if (!found.contains(name))
      throw invalid_input("{} does not define the function '{}'{}", what, name, suggestion(name, defined));
  }
}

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
      if (module->kind == Kind::Constants) std::ranges::for_each(module->parts, define, &Module::Part::name);
    } else if (module->library) {
      throw invalid_input("a module that was loaded from a library cannot be exported again");
    }
    std::ranges::for_each(module->functions, define);
  }
}

}  // namespace

void require_identifier(const std::string& name) {
  const auto is_plain = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
      !std::ranges::all_of(name, is_plain))
    throw invalid_input("'{}' is not an identifier of C", name);
}

ModulePtr compiled_module(std::span<const Binary> objects, Names functions) {
  std::vector<Module::Part> parts;
  for (const Binary& object : objects) parts.push_back({.contents = std::string(text_of(object))});
  return make(Kind::Compiled, "o", std::move(functions), std::move(parts));
}

ModulePtr source_module(std::string text, std::string format, Names functions) {
  if (format != "c" && format != "cc" && format != "cpp")
    throw invalid_input("a source module's format is 'c', 'cc' or 'cpp', not '{}'", format);
  return make(Kind::Source, std::move(format), std::move(functions), {{.contents = std::move(text)}});
}

ModulePtr static_library_module(Bytes object, Names functions) {
  if (functions.empty()) throw invalid_input("a static library needs the names of its functions");
  require_functions(object, functions, "the object file");
  return object_module(text_of(object), std::move(functions));
}

std::vector<ModulePtr> external_modules(std::span<const graph::External* const> calls) {
  std::set<std::string> called;
  for (const graph::External* call : calls) called.insert(call->function);
  std::vector<ModulePtr> modules;
  std::map<std::string_view, Module*> by_contents;
  for (const graph::External* call : calls) {
    for (const auto& object : call->code->objects) {
      Module*& module = by_contents[*object];
      if (!module) {
        Names functions = native::functions_in(bytes_of(*object));
        std::erase_if(functions, [&](const std::string& name) { return !called.contains(name); });
        module = modules.emplace_back(object_module(*object, std::move(functions))).get();
      }
      for (const std::string& library : call->code->libraries) add_once(module->libraries, library);
    }
  }
  return modules;
}

ModulePtr device_module(std::string code, std::string format, Names functions) {
  require_identifier(format);
  return make(Kind::Device, std::move(format), std::move(functions), {{.contents = std::move(code)}});
}

ModulePtr constants_module(std::vector<Module::Part> constants) {
  std::ranges::for_each(constants, require_identifier, &Module::Part::name);
  return make(Kind::Constants, "bin", {}, std::move(constants));
}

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
    link.is_open |= module->kind == Kind::Source || module->kind == Kind::StaticLibrary;
    for (const std::string& library : module->libraries) add_once(link.libraries, library);
    if (module->kind == Kind::StaticLibrary)
      link.wanted = concatenated(std::move(link.wanted), module->functions);
    if (options.is_system_library && module->is_dso_exportable())
      registered.insert(registered.end(), module->functions.begin(), module->functions.end());
    for (const Module::Part& part : module->parts) {
      if (module->kind == Kind::Constants) constants.push_back({part.name, part.contents, part.section});
      if (module->is_dso_exportable())
        objects.push_back(module->kind == Kind::Source ? compile_source(*module, options.cpu)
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
