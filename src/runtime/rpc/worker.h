#pragma once

#include <filesystem>

#include "runtime/rpc/channel.h"

namespace tilery::runtime::rpc {

// Answers one client's requests until the channel closes. This runs uploaded code, so it has a process of its
// own. The files of its models go in `folder`, and take at most `most_bytes` together.
void work(Channel& channel, const std::filesystem::path& folder, uint64_t most_bytes);

}  // namespace tilery::runtime::rpc
