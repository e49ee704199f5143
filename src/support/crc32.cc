#include "support/crc32.h"

#include <array>

#include "support/little_endian.h"

namespace tilery {
namespace {

constexpr size_t kStep = 16;

// kTables[k][b] is the effect of the byte b followed by k zeros, so a step's bytes are looked up
// independently.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, kStep> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ (remainder & 1 ? 0xedb88320 : 0);
      table[byte] = remainder;
    }
  }
  return tables;
}();

}  // namespace

uint32_t crc32_of(Bytes bytes, uint32_t previous) {
  uint32_t crc = ~previous;
  for (; bytes.size() >= kStep; bytes = bytes.subspan(kStep)) {
    const uint64_t low = load_integer<uint64_t>(bytes.data()) ^ crc;
    const uint64_t high = load_integer<uint64_t>(bytes.data() + 8);
    crc = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i)
      crc ^= kTables[15 - i][low >> 8 * i & 0xff] ^ kTables[7 - i][high >> 8 * i & 0xff];
  }
  for (const std::byte byte : bytes) crc = (crc >> 8) ^ kTables[0][(crc ^ static_cast<uint8_t>(byte)) & 0xff];
  return ~crc;
}

}  // namespace tilery
