#include <iostream>

#include "cli/commands.h"
#include "runtime/rpc/handshake.h"

namespace tilery::cli {

void serve(const ServeCommand& command) {
  using namespace runtime::rpc;
  if (command.stdio) return serve_standard_streams(command.limits);
  const std::string key = find_key(command.key_file);
  if (key.empty()) {
    throw invalid_input(
        "a server runs its clients' code, so TCP needs a key: set TILERY_KEY or give --key-file\n"
        "Make one with: head -c 32 /dev/urandom | base64");
  }
  File listener = listen_at(command.address);
  std::cout << "Listening on " << listener.name() << '\n' << std::flush;
  // One write for a line, since several processes share the stream.
  serve_tcp(std::move(listener), key, command.limits,
            [](std::string_view line) { std::cerr << fmt::format("{}\n", line); });
}

}  // namespace tilery::cli
