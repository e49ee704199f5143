#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/bytes.h"
#include "support/file.h"

namespace tilery {

// Streams an uncompressed ZIP64 archive into an empty file. Every member's contents start at a multiple of
// kBufferAlignment, and nothing depends on the time or the machine.
class ZipWriter {
 public:
  explicit ZipWriter(File& file) : file_(file) {}

  // The member is `header` followed by `contents`. Returns its position in the file.
  uint64_t add(std::string_view name, Bytes contents, Bytes header = {});
  void finish();

 private:
  File& file_;
  uint64_t position_ = 0;
  uint64_t member_count_ = 0;
  std::string directory_;
};

}  // namespace tilery
