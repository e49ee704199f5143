// These take over a process with one thread, and its signals. SIGINT, SIGTERM or SIGHUP ends them in good
// order.
#pragma once

#include "runtime/rpc/session.h"
#include "runtime/rpc/tcp.h"

namespace tilery::runtime::rpc {

inline constexpr size_t kMostClients = 64;

// Serves the one client at the other end of standard input and output. It asks for no key: whoever could
// start this process could run anything already.
void serve_standard_streams(const Limits& limits);

// Serves each client of a socket from `listen_at` in a child process. `log` is told why a connection failed.
void serve_tcp(File listener, const std::string& key, const Limits& limits,
               const std::function<void(std::string_view)>& log);

}  // namespace tilery::runtime::rpc
