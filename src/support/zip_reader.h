#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace tilery {

struct ZipMember {
  std::string_view name;
  uint16_t method;  // of compression; see zip_format.h
  uint32_t crc;     // these two are of the original contents
  uint64_t size;
  Bytes stored;
};

// Lists a ZIP or ZIP64 archive, in views of `archive`. Throws InvalidModel if its structure is broken, but
// checks no member's checksum.
std::vector<ZipMember> read_zip(Bytes archive);

}  // namespace tilery
