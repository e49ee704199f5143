// Making modules. Each maker checks what it is given.
#pragma once

#include "graph/external.h"
#include "llvm/compile.h"
#include "runtime/module.h"

namespace tilery::driver {

using runtime::Module;
using runtime::ModulePtr;

void require_identifier(const std::string& name);
// `what` names the object in the message.
void require_functions(Bytes object, const std::vector<std::string>& claimed, std::string_view what);

ModulePtr compiled_module(std::span<const native::Binary> objects, std::vector<std::string> functions);
// `format` is "c", "cc" or "cpp". The functions must have C linkage.
ModulePtr source_module(std::string text, std::string format, std::vector<std::string> functions);
ModulePtr static_library_module(Bytes object, std::vector<std::string> functions);
// One for each different object that these calls need.
std::vector<ModulePtr> external_modules(std::span<const graph::External* const> calls);
ModulePtr device_module(std::string code, std::string format, std::vector<std::string> functions);
ModulePtr constants_module(std::vector<Module::Part> constants);

}  // namespace tilery::driver
