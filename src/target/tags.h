// Names for targets. A tag is only a spelling, which nothing parses until the tag is used.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tilery::target {

// In alphabetical order.
std::vector<std::string> tag_names();
std::optional<std::string> find_tag(std::string_view name);
void add_tag(const std::string& name, std::string spelling, bool may_replace);

}  // namespace tilery::target
