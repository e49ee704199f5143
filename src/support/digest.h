#pragma once

#include <cstdint>
#include <string_view>

namespace tilery {

// FNV-1a. Stored records depend on it.
inline uint64_t digest(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char c : text) hash = (hash ^ c) * 0x100000001b3;
  return hash;
}

}  // namespace tilery
