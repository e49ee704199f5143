// The architectures that artifacts run on.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::target {

struct Architecture {
  std::string_view name;
  std::string_view triple;            // that all its code is generated for
  std::string_view abi;               // as -mabi names it
  std::vector<std::string> baseline;  // features that Linux takes for granted, and so does generated code
  std::vector<std::string> levels;    // of "portable", as flags
};

std::span<const Architecture> architectures();
// Throws Unsupported, listing those that there are.
const Architecture& architecture_named(std::string_view name);

}  // namespace tilery::target
