// The constants of PKWARE's ZIP specification that the reader and the writer share.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tilery::zip {

inline constexpr uint32_t kLocalHeader = 0x04034b50;
inline constexpr uint32_t kDirectoryEntry = 0x02014b50;
inline constexpr uint32_t kEnd = 0x06054b50;
inline constexpr uint32_t kEnd64 = 0x06064b50;
inline constexpr uint32_t kEnd64Locator = 0x07064b50;

inline constexpr size_t kLocalHeaderSize = 30;
inline constexpr size_t kDirectoryEntrySize = 46;
inline constexpr size_t kEndSize = 22;
inline constexpr size_t kEnd64Size = 56;
inline constexpr size_t kEnd64LocatorSize = 20;

inline constexpr uint16_t kZip64Field = 1;
// In a 32-bit field: the value is in the ZIP64 field.
inline constexpr uint32_t kSeeZip64 = 0xffffffff;

inline constexpr uint16_t kStored = 0;
inline constexpr uint16_t kDeflated = 8;

}  // namespace tilery::zip
