#pragma once

#include <map>
#include <memory>

#include "target/kind.h"

namespace tilery::target {

// What to compile for. docs/targets.md gives the spellings.
struct Target {
  const Kind* kind = nullptr;
  std::string tag;
  std::vector<std::string> keys;
  std::map<std::string, Value, std::less<>> attributes;
  std::shared_ptr<const Target> host;

  // Null unless the attribute is set, and to that type.
  template <class T>
  const T* find(std::string_view name) const {
    const auto found = attributes.find(name);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
  template <class T>
  T get(std::string_view name, const T& otherwise = {}) const {
    const T* value = find<T>(name);
    return value ? *value : otherwise;
  }

  int64_t device_type() const { return get<int64_t>("target_device_type", kind->device_type); }
};

// Attributes named so state features that Tilery does not derive itself.
inline constexpr std::string_view kFeaturePrefix = "feature.";

// Mistakes and guesses that do not keep a target from being made.
using Warnings = std::vector<std::string>;

}  // namespace tilery::target
