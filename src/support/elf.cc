#include "support/elf.h"

#include <elf.h>

#include <cstring>

#include "support/error.h"

namespace tilery {
namespace {

Bytes part_of(Bytes file, uint64_t offset, uint64_t size) {
  if (offset > file.size() || size > file.size() - offset) throw invalid_model("it is a damaged ELF file");
  return file.subspan(offset, size);
}

template <class Record>
Record read_record(Bytes file, uint64_t offset) {
  Record record;
  std::memcpy(&record, part_of(file, offset, sizeof record).data(), sizeof record);
  return record;
}

template <class Header, class Section>
std::optional<Bytes> find_section(Bytes file, std::string_view name) {
  const auto header = read_record<Header>(file, 0);
  const auto section = [&](size_t i) {
    return read_record<Section>(file, header.e_shoff + i * sizeof(Section));
  };
  const auto contents = [&](const Section& found) { return part_of(file, found.sh_offset, found.sh_size); };
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const std::string_view names = text_of(contents(section(header.e_shstrndx)));
    const std::string_view rest = names.substr(std::min<size_t>(section(i).sh_name, names.size()));
    if (rest.substr(0, rest.find('\0')) == name) return contents(section(i));
  }
  return std::nullopt;
}

}  // namespace

bool is_elf(Bytes file) { return file.size() >= EI_NIDENT && text_of(file).starts_with(ELFMAG); }

std::optional<Bytes> find_elf_section(Bytes file, std::string_view name) {
  if (!is_elf(file)) throw invalid_model("it is no ELF file");
  return text_of(file)[EI_CLASS] == ELFCLASS64 ? find_section<Elf64_Ehdr, Elf64_Shdr>(file, name)
                                               : find_section<Elf32_Ehdr, Elf32_Shdr>(file, name);
}

}  // namespace tilery
