#include "runtime/rpc/tcp.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <memory>

namespace tilery::runtime::rpc {
namespace {

constexpr int kSocketFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

using AddressList = std::unique_ptr<addrinfo, void (*)(addrinfo*)>;

AddressList resolve(const Address& address) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error =
          getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found))
    throw invalid_input("cannot find the host '{}': {}", address.host, gai_strerror(error));
  return {found, freeaddrinfo};
}

struct SocketAddress {
  sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage); }

  std::string text() {
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    getnameinfo(data(), size, host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
    return storage.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host.data(), port.data())
                                         : fmt::format("{}:{}", host.data(), port.data());
  }

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

void enable(const File& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.descriptor(), level, option, &on, sizeof on);
}

// Sets errno if it fails.
bool try_to_connect(const File& socket, const addrinfo& to, const Patience& patience) {
  if (connect(socket.descriptor(), to.ai_addr, to.ai_addrlen) != 0 && errno != EINPROGRESS) return false;
  const auto start = std::chrono::steady_clock::now();
  for (pollfd watched{socket.descriptor(), POLLOUT}; ::poll(&watched, 1, kPollInterval.count()) <= 0;) {
    if (patience.poll) patience.poll();
    errno = ETIMEDOUT;
    if (std::chrono::steady_clock::now() - start > patience.silence) return false;
  }
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket.descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
  errno = error;
  return error == 0;
}

}  // namespace

Address parse_address(std::string_view text) {
  const auto malformed = [] { return invalid_input("expected HOST:PORT or exec:COMMAND"); };
  for (const std::string_view scheme : {"tcp://", "tcp:"}) {
    if (text.starts_with(scheme)) text.remove_prefix(scheme.size());
  }
  const bool has_brackets = text.starts_with('[');
  const size_t end = has_brackets ? text.find(']') : std::min(text.find(':'), text.size());
  if (end == std::string_view::npos) throw malformed();
  Address address{std::string(has_brackets ? text.substr(1, end - 1) : text.substr(0, end))};
  if (address.host.empty() || address.host.find(' ') != std::string::npos) throw malformed();
  text.remove_prefix(has_brackets ? end + 1 : end);
  if (text.empty()) return address;
  const auto [last, error] = std::from_chars(text.data() + 1, text.data() + text.size(), address.port);
  if (text[0] != ':' || error != std::errc() || last != text.data() + text.size()) throw malformed();
  if (address.port < 1 || address.port > UINT16_MAX) throw invalid_input("there is no port {}", address.port);
  return address;
}

File connect_to(const Address& address, const Patience& patience) {
  const AddressList found = resolve(address);
  std::string reason;
  for (const addrinfo* to = found.get(); to; to = to->ai_next) {
    File socket(::socket(to->ai_family, SOCK_STREAM | kSocketFlags, 0), address.host);
    if (socket.descriptor() >= 0 && try_to_connect(socket, *to, patience)) {
      enable(socket, IPPROTO_TCP, TCP_NODELAY);
      return socket;
    }
    reason = last_system_error();
  }
  throw invalid_input("cannot connect: {}", reason);
}

File listen_at(const Address& address) {
  const AddressList found = resolve(address);
  File socket(::socket(found->ai_family, SOCK_STREAM | kSocketFlags, 0), "");
  enable(socket, SOL_SOCKET, SO_REUSEADDR);
  SocketAddress own;
  if (bind(socket.descriptor(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(socket.descriptor(), SOMAXCONN) != 0 ||
      getsockname(socket.descriptor(), own.data(), &own.size) != 0)
    throw invalid_input("cannot listen on port {} of {}: {}", address.port, address.host,
                        last_system_error());
  return {socket.release(), own.text()};
}

std::optional<File> accept_within(const File& listener, Seconds time) {
  pollfd watched{listener.descriptor(), POLLIN};
  if (::poll(&watched, 1, static_cast<int>(1000 * time.count())) <= 0) return std::nullopt;
  SocketAddress client;
  const int descriptor = accept4(listener.descriptor(), client.data(), &client.size, kSocketFlags);
  if (descriptor < 0) return std::nullopt;
  File socket(descriptor, client.text());
  enable(socket, IPPROTO_TCP, TCP_NODELAY);
  return socket;
}

}  // namespace tilery::runtime::rpc
