// How users name a device: "cuda", "cuda1" or "cuda:1".
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tilery::runtime {

struct DeviceName {
  std::string_view kind;
  std::optional<uint16_t> index;
};

// If what follows the kind is no index, the whole text is the kind, which no device then has.
inline DeviceName split_device_name(std::string_view name) {
  const std::string_view kind = name.substr(0, name.find_first_of(":0123456789"));
  std::string_view digits = name.substr(kind.size());
  if (digits.starts_with(':')) digits.remove_prefix(1);
  uint16_t index = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), index);
  if (error != std::errc() || end != digits.end()) return {name, std::nullopt};
  return {kind, index};
}

}  // namespace tilery::runtime
