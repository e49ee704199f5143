// The kinds of target, and the options that each takes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace tilery::target {

struct Target;

// The types are in the order of a Value's alternatives.
enum class Type { Int, Bool, String, StringList, TargetList };
using Value = std::variant<int64_t, bool, std::string, std::vector<std::string>, std::vector<Target>>;

// "int", "list of strings", ...
std::string_view name_of(Type type);

struct Option {
  std::string_view name;
  Type type;
  std::optional<int64_t> default_value;  // only integers and booleans have one
  std::string_view effect;               // empty for an annotation, which is kept but changes no code
};

struct Kind {
  std::string_view name;
  int device_type;  // DLPack's number
  std::vector<std::string> default_keys;
  std::vector<Option> options;  // with those that every kind takes, but for `host`
  bool has_code_generator = false;

  // Throws InvalidInput, with near matches and a list of all.
  const Option& option(std::string_view option_name) const;
};

std::span<const Kind> kinds();
// Null if there is none.
const Kind* find_kind(std::string_view name);

}  // namespace tilery::target
