// Unaligned integers in file formats.
#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <string>

namespace tilery {

static_assert(std::endian::native == std::endian::little, "Tilery supports only little-endian machines");

template <class Integer>
Integer load_integer(const std::byte* address) {
  Integer value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

template <class Integer>
void append_integer(std::string& out, std::type_identity_t<Integer> value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace tilery
