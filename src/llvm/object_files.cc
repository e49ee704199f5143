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

}  // namespace

Binary archive(const Binary& object, const std::string& name) {
  const llvm::NewArchiveMember member(llvm::MemoryBufferRef(text_of(object), name));
  const auto file = value_of(llvm::writeArchiveToBuffer(member, llvm::SymtabWritingMode::NormalSymtab,
                                                        llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                                        /*Thin=*/false));
  const Bytes bytes = bytes_of(file->getBuffer());
  return {bytes.begin(), bytes.end()};
}

std::vector<std::string> functions_in(Bytes object) {
  using llvm::object::SymbolRef;
  if (!is_elf(object)) throw invalid_input("it is not an ELF object file");
  const Binary aligned(object.begin(), object.end());
  const auto file = value_of(llvm::object::ObjectFile::createELFObjectFile({text_of(aligned), "object"}));
  if (!file->isRelocatableObject()) throw invalid_input("it is linked already, and no object file");
  std::vector<std::string> names;
  for (const SymbolRef& symbol : file->symbols()) {
    const uint32_t flags = value_of(symbol.getFlags());
    if ((flags & SymbolRef::SF_Exported) && !(flags & SymbolRef::SF_Undefined) &&
        value_of(symbol.getType()) == SymbolRef::ST_Function)
      names.emplace_back(value_of(symbol.getName()));
  }
  return names;
}

}  // namespace tilery::native
