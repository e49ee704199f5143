#include <llvm/Object/Archive.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ObjectFile.h>

#include "llvm/link.h"
#include "support/elf.h"
#include "support/error.h"

namespace tilery::native {
namespace {

template <class T>
T value_of(llvm::Expected<T> result) {
  if (!result) throw invalid_input("it is a damaged object file: {}", llvm::toString(result.takeError()));
  return std::move(*result);
}

using Visit = std::function<void(const llvm::object::ObjectFile&)>;

void visit_object(Bytes object, const Visit& visit) {
  if (!is_elf(object)) throw invalid_input("it is not an ELF object file");
  const Binary aligned(object.begin(), object.end());
  const auto file = value_of(llvm::object::ObjectFile::createELFObjectFile({text_of(aligned), "object"}));
  if (!file->isRelocatableObject()) throw invalid_input("it is linked already, and no object file");
  visit(*file);
}

void for_each_member(Bytes object, const Visit& visit) {
  if (!is_archive(object)) return visit_object(object, visit);
  const auto library = value_of(llvm::object::Archive::create({text_of(object), "library"}));
  std::vector<llvm::object::Archive::Child> members;
  llvm::Error error = llvm::Error::success();
  for (const auto& member : library->children(error)) members.push_back(member);
  if (error) throw invalid_input("it is a damaged static library: {}", llvm::toString(std::move(error)));
  for (const auto& member : members) visit_object(bytes_of(value_of(member.getBuffer())), visit);
}

}  // namespace

Binary archive(const Binary& object, const std::string& name) {
  const llvm::NewArchiveMember member(llvm::MemoryBufferRef(text_of(object), name));
  const auto file = value_of(llvm::writeArchiveToBuffer(member, llvm::SymtabWritingMode::NormalSymtab,
                                                        llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                                        /*Thin=*/false));
  const Bytes bytes = bytes_of(file->getBuffer());
  return {bytes.begin(), bytes.end()};
}

bool is_archive(Bytes object) { return text_of(object).starts_with(llvm::object::ArchiveMagic); }

std::vector<std::string> functions_in(Bytes object) {
  using llvm::object::SymbolRef;
  std::vector<std::string> names;
  for_each_member(object, [&](const llvm::object::ObjectFile& file) {
    for (const SymbolRef& symbol : file.symbols()) {
      const uint32_t flags = value_of(symbol.getFlags());
      if ((flags & SymbolRef::SF_Exported) && !(flags & SymbolRef::SF_Undefined) &&
          value_of(symbol.getType()) == SymbolRef::ST_Function)
        names.emplace_back(value_of(symbol.getName()));
    }
  });
  return names;
}

void require_architecture(Bytes object, const Cpu& cpu) {
  for_each_member(object, [&](const llvm::object::ObjectFile& file) {
    const std::string found = file.makeTriple().str();
    if (architecture_of(found) != architecture_of(cpu.triple))
      throw invalid_input("an object file is for {}, and the target for {}", architecture_of(found),
                          architecture_of(cpu.triple));
  });
}

}  // namespace tilery::native
