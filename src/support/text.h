// Names come from users' models, so they may hold any bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilery {

bool is_utf8(std::string_view text);

// Safe for a terminal or a C string: control characters and bytes that are not UTF-8 become "\x1b".
std::string printable(std::string_view text);

inline std::string in_quotes(std::string_view name) { return "'" + std::string(name) + "'"; }

// Of ASCII letters.
std::string lower_case(std::string_view text);

// Without a byte order mark, and without white space at either end.
std::string_view trimmed(std::string_view text);

// The parts between separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, std::string_view separator);

// "[1, 3, 224, 224]"
std::string shape_text(std::span<const int64_t> shape);

// "97.5 MiB"
std::string size_text(uint64_t bytes);

// The items' texts, with commas between.
template <class Range, class ToText>
std::string comma_list(const Range& items, ToText to_text) {
  std::string list;
  const char* separator = "";
  for (const auto& item : items) {
    list.append(separator).append(to_text(item));
    separator = ", ";
  }
  return list;
}

}  // namespace tilery
