#include "support/zip_reader.h"

#include <algorithm>

#include "support/error.h"
#include "support/little_endian.h"
#include "support/zip_format.h"

namespace tilery {
namespace {

Error damaged() { return invalid_model("its ZIP directory is damaged"); }

Bytes slice(Bytes bytes, uint64_t offset, uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) throw damaged();
  return bytes.subspan(offset, size);
}

template <class Integer>
Integer field(Bytes record, size_t offset) {
  return load_integer<Integer>(slice(record, offset, sizeof(Integer)).data());
}

Bytes record_at(Bytes bytes, uint64_t offset, uint32_t signature, size_t size) {
  if (field<uint32_t>(bytes, offset) != signature) throw damaged();
  return slice(bytes, offset, size);
}

// The end record is followed only by a comment, whose size it gives.
size_t find_end_record(Bytes archive) {
  if (archive.empty()) throw invalid_model("the file is empty");
  for (size_t comment = 0; comment <= UINT16_MAX && comment + zip::kEndSize <= archive.size(); ++comment) {
    const size_t start = archive.size() - comment - zip::kEndSize;
    if (field<uint32_t>(archive, start) == zip::kEnd && field<uint16_t>(archive, start + 20) == comment)
      return start;
  }
  throw invalid_model(
      "{}", text_of(archive).starts_with("PK") ? "the file is truncated" : "it is not a ZIP archive");
}

Bytes find_directory(Bytes archive) {
  const size_t end = find_end_record(archive);
  const size_t locator = end - zip::kEnd64LocatorSize;
  if (end >= zip::kEnd64LocatorSize && field<uint32_t>(archive, locator) == zip::kEnd64Locator) {
    const Bytes end64 =
        record_at(archive, field<uint64_t>(archive, locator + 8), zip::kEnd64, zip::kEnd64Size);
    return slice(archive, field<uint64_t>(end64, 48), field<uint64_t>(end64, 40));
  }
  return slice(archive, field<uint32_t>(archive, end + 16), field<uint32_t>(archive, end + 12));
}

Bytes find_zip64_field(Bytes extra) {
  while (extra.size() >= 4) {
    const Bytes data = slice(extra, 4, field<uint16_t>(extra, 2));
    if (field<uint16_t>(extra, 0) == zip::kZip64Field) return data;
    extra = extra.subspan(4 + data.size());
  }
  return {};
}

}  // namespace

std::vector<ZipMember> read_zip(Bytes archive) {
  std::vector<ZipMember> members;
  const Bytes directory = find_directory(archive);
  for (uint64_t position = 0; position < directory.size();) {
    const Bytes entry = record_at(directory, position, zip::kDirectoryEntry, zip::kDirectoryEntrySize);
    const Bytes name = slice(directory, position + entry.size(), field<uint16_t>(entry, 28));
    const Bytes extra = slice(directory, position + entry.size() + name.size(), field<uint16_t>(entry, 30));
    position += entry.size() + name.size() + extra.size() + field<uint16_t>(entry, 32);

    // The ZIP64 field holds, in this order, only those values that did not fit.
    Bytes wide = find_zip64_field(extra);
    const auto widen = [&](size_t offset) -> uint64_t {
      if (field<uint32_t>(entry, offset) != zip::kSeeZip64) return field<uint32_t>(entry, offset);
      const auto value = field<uint64_t>(wide, 0);
      wide = wide.subspan(sizeof value);
      return value;
    };
    const uint64_t size = widen(24);
    const uint64_t stored_size = widen(20);
    const uint64_t header_position = widen(42);

    const Bytes header = record_at(archive, header_position, zip::kLocalHeader, zip::kLocalHeaderSize);
    const uint64_t start =
        header_position + header.size() + field<uint16_t>(header, 26) + field<uint16_t>(header, 28);
    members.push_back({text_of(name), field<uint16_t>(entry, 10), field<uint32_t>(entry, 16), size,
                       slice(archive, start, stored_size)});
  }
  return members;
}

}  // namespace tilery
