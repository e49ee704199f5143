#pragma once

#include <optional>

#include "runtime/rpc/channel.h"

namespace tilery::runtime::rpc {

struct Address {
  std::string host = "127.0.0.1";
  int port = 9090;
};

// "host:port" or "[::1]:port", perhaps after "tcp://" or "tcp:", and perhaps without the port.
Address parse_address(std::string_view text);

File connect_to(const Address& address, const Patience& patience);

// A socket's name is its own address, or its client's.
File listen_at(const Address& address);
std::optional<File> accept_within(const File& listener, Seconds time);

}  // namespace tilery::runtime::rpc
