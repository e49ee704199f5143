// The grammar of "llvm -mcpu=haswell -mattr +avx2,+fma -fast-math".
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tilery::target {

// The values still have their quotes and escapes, since those protect commas in a list.
struct FlagString {
  std::string head;
  std::vector<std::pair<std::string, std::string>> flags;
};

FlagString split_flags(std::string_view text);

std::string unquoted(std::string_view value);
std::vector<std::string> unquoted_list(std::string_view value);
// Written so that `unquoted` gives it back.
std::string escaped(std::string_view value);

}  // namespace tilery::target
