#include "support/zip_writer.h"

#include "support/crc32.h"
#include "support/error.h"
#include "support/little_endian.h"
#include "support/text.h"
#include "support/zip_format.h"

namespace tilery {
namespace {

constexpr uint16_t kZip64Version = 45;
constexpr uint16_t kUtf8NameFlag = 1 << 11;
constexpr uint16_t kFirstOfJanuary1980 = 0x21;
constexpr uint16_t kAlignmentField = 0xd935;  // as in Android's packages

// The run of fields that a local header and a directory entry have in common.
void append_description(std::string& out, std::string_view name, uint32_t crc, size_t extra_size) {
  append_integer<uint16_t>(out, kZip64Version);
  append_integer<uint16_t>(out, is_utf8(name) ? kUtf8NameFlag : 0);
  append_integer<uint16_t>(out, zip::kStored);
  append_integer<uint16_t>(out, 0);  // time
  append_integer<uint16_t>(out, kFirstOfJanuary1980);
  append_integer<uint32_t>(out, crc);
  append_integer<uint32_t>(out, zip::kSeeZip64);  // stored size
  append_integer<uint32_t>(out, zip::kSeeZip64);  // original size
  append_integer<uint16_t>(out, name.size());
  append_integer<uint16_t>(out, extra_size);
}

std::string zip64_field(std::initializer_list<uint64_t> values) {
  std::string field;
  append_integer<uint16_t>(field, zip::kZip64Field);
  append_integer<uint16_t>(field, values.size() * sizeof(uint64_t));
  for (const uint64_t value : values) append_integer<uint64_t>(field, value);
  return field;
}

// A field that starts at `position` and ends at an aligned one.
std::string alignment_field(uint64_t position) {
  constexpr size_t kSmallest = 6;
  const size_t size = align_up(position + kSmallest) - position;
  std::string field;
  append_integer<uint16_t>(field, kAlignmentField);
  append_integer<uint16_t>(field, size - 4);
  append_integer<uint16_t>(field, kBufferAlignment);
  field.resize(size);
  return field;
}

}  // namespace

uint64_t ZipWriter::add(std::string_view name, Bytes contents, Bytes header) {
  if (name.size() > UINT16_MAX)
    throw unsupported("a name in a ZIP archive is limited to {} bytes", UINT16_MAX);
  const uint64_t size = header.size() + contents.size();
  const uint32_t crc = crc32_of(contents, crc32_of(header));

  std::string extra = zip64_field({size, size});
  extra += alignment_field(position_ + zip::kLocalHeaderSize + name.size() + extra.size());
  std::string local;
  append_integer<uint32_t>(local, zip::kLocalHeader);
  append_description(local, name, crc, extra.size());
  local.append(name).append(extra);
  const uint64_t start = position_ + local.size();
  file_.write(bytes_of(local.append(text_of(header))));
  file_.write(contents);

  extra = zip64_field({size, size, position_});
  append_integer<uint32_t>(directory_, zip::kDirectoryEntry);
  append_integer<uint16_t>(directory_, kZip64Version);
  append_description(directory_, name, crc, extra.size());
  directory_.append(10, '\0');                           // comment size, disk and attributes
  append_integer<uint32_t>(directory_, zip::kSeeZip64);  // position of the local header
  directory_.append(name).append(extra);

  position_ = start + size;
  ++member_count_;
  return start;
}

void ZipWriter::finish() {
  std::string end;
  append_integer<uint32_t>(end, zip::kEnd64);
  append_integer<uint64_t>(end, zip::kEnd64Size - 12);  // what follows this field
  append_integer<uint16_t>(end, kZip64Version);
  append_integer<uint16_t>(end, kZip64Version);
  end.append(8, '\0');  // disk numbers
  for (const uint64_t value : {member_count_, member_count_, uint64_t{directory_.size()}, position_}) {
    append_integer<uint64_t>(end, value);
  }

  append_integer<uint32_t>(end, zip::kEnd64Locator);
  append_integer<uint32_t>(end, 0);  // disk number
  append_integer<uint64_t>(end, position_ + directory_.size());
  append_integer<uint32_t>(end, 1);  // disk count

  append_integer<uint32_t>(end, zip::kEnd);
  end.append(4, '\0');     // disk numbers
  end.append(12, '\xff');  // counts, size and position: see the ZIP64 record
  end.append(2, '\0');     // comment size
  file_.write(bytes_of(directory_ + end));
}

}  // namespace tilery
