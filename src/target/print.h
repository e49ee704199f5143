// Targets as text. `parse` reads back the first two forms.
#pragma once

#include "target/target.h"

namespace tilery::target {

// The kind and its flags, or JSON if it has other targets in it.
std::string to_string(const Target& target);
std::string to_json(const Target& target);

// A flag's value.
std::string to_string(const Value& value);

// JSON with the target itself, its text, its device type, its features, and `warnings` with those of its
// features.
std::string describe_as_json(const Target& target, Warnings warnings);
// JSON with each kind's device type, keys and options, by name.
std::string describe_kinds_as_json();

}  // namespace tilery::target
