#include "runtime/module.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "runtime/codec.h"
#include "support/elf.h"
#include "support/lists.h"

namespace tilery::runtime {
namespace {

constexpr BinaryFormat kModuleFormat{"the tree of modules", "TLYM", kModuleVersion};

// A constant's contents are the library's symbol of its name.
struct PartRecord {
  std::string name;
  int64_t size;
  std::string contents;
};

struct ModuleRecord {
  int64_t kind;
  std::string format;
  std::vector<std::string> functions;
  std::vector<PartRecord> parts;
  std::vector<int64_t> imports;  // later positions
};

auto fields_of(RecordOf<PartRecord> auto& part) { return std::tie(part.name, part.size, part.contents); }
auto fields_of(RecordOf<ModuleRecord> auto& module) {
  return std::tie(module.kind, module.format, module.functions, module.parts, module.imports);
}

const Module* owner_of(const Module& root, std::string_view function, bool query_imports) {
  for (const Module* module : query_imports ? modules_in(root) : std::vector{&root}) {
    if (has(module->functions, function)) return module;
  }
  return nullptr;
}

std::vector<ModuleRecord> read_records(Bytes library) {
  const std::optional<Bytes> section = find_elf_section(library, kModuleSection);
  if (!section) throw invalid_model("it is not a library that Tilery exported");
  // The descriptions of trees that were linked in may follow.
  std::string first;
  Decoder decoder(kModuleFormat.subject, text_of(*section));
  decoder.read(first);
  auto records = decode<std::vector<ModuleRecord>>(kModuleFormat, bytes_of(first));
  decoder.require(!records.empty(), "it is empty");
  for (int64_t i = 0; i < std::ssize(records); ++i) {
    const auto is_later = [&](int64_t other) { return other > i && other < std::ssize(records); };
    const auto fits = [&](const PartRecord& part) {
      return static_cast<uint64_t>(part.size) <= library.size();
    };
    decoder.require(static_cast<uint64_t>(records[i].kind) < Module::kKindNames.size() &&
                        std::ranges::all_of(records[i].imports, is_later) &&
                        std::ranges::all_of(records[i].parts, fits),
                    "a number is out of range");
  }
  return records;
}

}  // namespace

bool Module::implements_function(std::string_view name, bool query_imports) const {
  return owner_of(*this, name, query_imports) != nullptr;
}

KernelFunction Module::function(const std::string& name, bool query_imports) const {
  const Module* owner = owner_of(*this, name, query_imports);
  if (!owner) throw invalid_input("the module has no function '{}'", name);
  if (!owner->is_dso_exportable()) throw invalid_input("'{}' is code for a device", name);
  if (!owner->library) throw invalid_input("'{}' can be called once its module is exported and loaded", name);
  return owner->library->find(name);
}

void Module::import_module(const ModulePtr& other) {
  if (has(modules_in(*other), this)) throw invalid_input("that import would make a cycle");
  add_once(imports, other);
}

std::vector<const Module*> modules_in(const Module& root) {
  std::vector<const Module*> finished;
  std::unordered_set<const Module*> seen{&root};
  // With a stack of its own, since a chain of imports may be long.
  for (std::vector<std::pair<const Module*, size_t>> path{{&root, root.imports.size()}}; !path.empty();) {
    auto& [module, left] = path.back();
    if (left == 0) {
      finished.push_back(module);
      path.pop_back();
    } else if (const Module* next = module->imports[--left].get(); seen.insert(next).second) {
      path.emplace_back(next, next->imports.size());
    }
  }
  std::ranges::reverse(finished);
  return finished;
}

std::string describe_tree(const Module& root) {
  const std::vector<const Module*> modules = modules_in(root);
  std::unordered_map<const Module*, int64_t> positions;
  for (const Module* module : modules) positions.emplace(module, positions.size());
  std::vector<ModuleRecord> records;
  for (const Module* module : modules) {
    ModuleRecord& record = records.emplace_back(
        ModuleRecord{static_cast<int64_t>(module->kind), module->format, module->functions});
    for (const ModulePtr& import : module->imports) record.imports.push_back(positions.at(import.get()));
    if (module->is_dso_exportable()) continue;
    for (const Module::Part& part : module->parts)
      record.parts.push_back(
          {part.name, std::ssize(part.contents), module->kind == Module::Kind::Device ? part.contents : ""});
  }
  std::string section;
  Encoder(section).write(encode(kModuleFormat, records));
  return section;
}

ModulePtr load_module(Bytes shared_library) {
  std::vector<ModuleRecord> records = read_records(shared_library);
  const auto library = std::make_shared<const KernelLibrary>(shared_library);
  std::vector<ModulePtr> modules(records.size());
  for (size_t i = records.size(); i-- > 0;) {
    ModuleRecord& record = records[i];
    Module module{.kind = static_cast<Module::Kind>(record.kind),
                  .format = record.format,
                  .functions = record.functions,
                  .library = library};
    for (PartRecord& part : record.parts) {
      if (module.kind == Module::Kind::Constants)
        part.contents.assign(static_cast<const char*>(library->address_of(part.name)), part.size);
      module.parts.push_back({part.name, std::move(part.contents)});
    }
    for (const int64_t import : record.imports) module.imports.push_back(modules[import]);
    modules[i] = std::make_shared<Module>(std::move(module));
  }
  return modules.front();
}

}  // namespace tilery::runtime
