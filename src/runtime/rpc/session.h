#pragma once

#include "runtime/rpc/channel.h"

namespace tilery::runtime::rpc {

// For each connection.
struct Limits {
  Seconds request{600};
  Seconds idle{3600};
  uint64_t bytes = uint64_t{4} << 30;  // of one message, and of the files of all loaded models
};

// Serves one client until it leaves, from a process with one thread. A child process does the work, and this
// one holds it to the limits. Any other ending is told to the client, if possible, and then thrown. `poll`
// may throw to end the session.
void serve_client(Channel& client, const std::string& key, const Limits& limits,
                  const std::filesystem::path& folder, const std::function<void()>& poll);

}  // namespace tilery::runtime::rpc
