#include "driver/modules.h"

#include <algorithm>
#include <set>

#include "llvm/link.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/suggest.h"

namespace tilery::driver {
namespace {

using native::Binary;
using Names = std::vector<std::string>;

ModulePtr make(Module::Kind kind, std::string format, Names functions, std::vector<Module::Part> parts) {
  std::ranges::for_each(functions, require_identifier);
  return std::make_shared<Module>(Module{kind, std::move(format), std::move(functions), std::move(parts)});
}

ModulePtr object_module(std::string_view contents, Names functions) {
  return make(Module::Kind::StaticLibrary, native::is_archive(bytes_of(contents)) ? "a" : "o",
              std::move(functions), {{.contents = std::string(contents)}});
}

}  // namespace

void require_identifier(const std::string& name) {
  const auto is_plain = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
      !std::ranges::all_of(name, is_plain))
    throw invalid_input("'{}' is not an identifier of C", name);
}

void require_functions(Bytes object, const Names& claimed, std::string_view what) {
  const Names defined = native::functions_in(object);
  const std::set<std::string_view> found(defined.begin(), defined.end());
  for (const std::string& name : claimed) {
    if (!found.contains(name))
      throw invalid_input("{} does not define the function '{}'{}", what, name, suggestion(name, defined));
  }
}

ModulePtr compiled_module(std::span<const Binary> objects, Names functions) {
  std::vector<Module::Part> parts;
  for (const Binary& object : objects) parts.push_back({.contents = std::string(text_of(object))});
  return make(Module::Kind::Compiled, "o", std::move(functions), std::move(parts));
}

ModulePtr source_module(std::string text, std::string format, Names functions) {
  if (format != "c" && format != "cc" && format != "cpp")
    throw invalid_input("a source module's format is 'c', 'cc' or 'cpp', not '{}'", format);
  return make(Module::Kind::Source, std::move(format), std::move(functions), {{.contents = std::move(text)}});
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
  return make(Module::Kind::Device, std::move(format), std::move(functions), {{.contents = std::move(code)}});
}

ModulePtr constants_module(std::vector<Module::Part> constants) {
  std::ranges::for_each(constants, require_identifier, &Module::Part::name);
  return make(Module::Kind::Constants, "bin", {}, std::move(constants));
}

}  // namespace tilery::driver
