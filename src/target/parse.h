#pragma once

#include "target/target.h"

namespace tilery::target {

inline constexpr size_t kLongestSpelling = 64 << 10;
// Of hosts, devices and tags within one another.
inline constexpr int kDeepestNesting = 8;

// A kind or a tag, either with flags; JSON; or "cpu", for this machine's. A mistake is an InvalidInput error.
Target parse(std::string_view spelling, Warnings* warnings = nullptr);

// As `parse`, but "portable", with the flags of `llvm`, gives every level of its architecture.
std::vector<Target> parse_variants(std::string_view spelling, Warnings* warnings = nullptr);

// Makes the spelling, which is checked, a tag for the rest of the process.
void register_tag(const std::string& name, std::string_view spelling, bool may_replace);

}  // namespace tilery::target
