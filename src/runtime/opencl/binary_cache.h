// Built programs, kept in the cache folder. A cache that cannot be read or written is merely empty.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tilery::runtime::opencl {

// `key` is everything that the binary depends on.
std::optional<std::string> cached_binary(std::string_view key);
void cache_binary(std::string_view key, std::string_view binary);

}  // namespace tilery::runtime::opencl
