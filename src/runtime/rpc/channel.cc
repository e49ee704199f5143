#include "runtime/rpc/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "support/crc32.h"
#include "support/little_endian.h"
#include "support/text.h"

namespace tilery::runtime::rpc {
namespace {

using Clock = std::chrono::steady_clock;

// The kind, the payload's checksum and size, and then the checksum of those three.
constexpr size_t kHeaderBytes = 20;
constexpr size_t kCheckedBytes = 16;
// Memory grows as bytes arrive, not by what a header promises.
constexpr size_t kChunkBytes = 1 << 20;
constexpr Seconds kLinger{1};

bool is_ready(const File& file, short event, Seconds time) {
  pollfd watched{file.descriptor(), event};
  return ::poll(&watched, 1, static_cast<int>(1000 * time.count())) > 0;
}

bool should_retry() { return errno == EINTR || errno == EAGAIN; }

File duplicate(const File& file) { return {fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0), file.name()}; }

void make_nonblocking(const File& file) {
  fcntl(file.descriptor(), F_SETFL, fcntl(file.descriptor(), F_GETFL) | O_NONBLOCK);
}

}  // namespace

Channel::Channel(File input, File output, std::string peer)
    : input_(std::move(input)), output_(std::move(output)), peer_(std::move(peer)) {
  make_nonblocking(input_);
  make_nonblocking(output_);
}

Channel::Channel(File both, std::string peer)
    : input_(std::move(both)), output_(duplicate(input_)), peer_(std::move(peer)) {
  make_nonblocking(input_);
}

void Channel::wait(const File& file, short event, const Patience& patience) const {
  const auto start = Clock::now();
  do {
    if (patience.poll) patience.poll();
    if (Clock::now() - start > patience.silence) {
      throw Disconnected(fmt::format("{} {} nothing for {:g} s", peer_, event == POLLIN ? "sent" : "read",
                                     patience.silence.count()));
    }
  } while (!is_ready(file, event, kPollInterval));
}

bool Channel::wait_for_input(Seconds time) const { return is_ready(input_, POLLIN, time); }

void Channel::write(std::string_view bytes, const Patience& patience) {
  while (!bytes.empty()) {
    wait(output_, POLLOUT, patience);
    // A library may not let SIGPIPE end its program. Only a server writes to a pipe, and it ignores that
    // signal.
    ssize_t count = ::send(output_.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == ENOTSOCK) count = ::write(output_.descriptor(), bytes.data(), bytes.size());
    if (count < 0 && !should_retry()) throw Disconnected(fmt::format("{} closed the connection", peer_));
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

// Zero at the end.
size_t Channel::read_some(char* into, size_t size, const Patience& patience) {
  while (true) {
    wait(input_, POLLIN, patience);
    const ssize_t count = ::read(input_.descriptor(), into, size);
    if (count >= 0 || !should_retry()) return std::max<ssize_t>(count, 0);
  }
}

std::string Channel::read(size_t size, const Patience& patience) {
  std::string bytes;
  for (size_t done = 0; done < size;) {
    if (done == bytes.size()) bytes.resize(done + std::min(size - done, kChunkBytes));
    const size_t count = read_some(&bytes[done], bytes.size() - done, patience);
    if (count == 0) throw Disconnected(fmt::format("{} closed the connection", peer_));
    done += count;
  }
  return bytes;
}

void Channel::send(MessageKind kind, std::string_view payload, const Patience& patience) {
  std::string header;
  append_integer<uint32_t>(header, static_cast<uint32_t>(kind));
  append_integer<uint32_t>(header, crc32_of(bytes_of(payload)));
  append_integer<uint64_t>(header, payload.size());
  append_integer<uint32_t>(header, crc32_of(bytes_of(header)));
  write(header, patience);
  write(payload, patience);
}

Message Channel::receive(uint64_t most_bytes, const Patience& patience) {
  std::string header(1, '\0');
  if (read_some(header.data(), 1, patience) == 0)
    throw Disconnected(fmt::format("{} closed the connection", peer_), true);
  header += read(kHeaderBytes - 1, patience);
  const Bytes fields = bytes_of(header);
  const auto garbled = [&] { return Disconnected(fmt::format("a message from {} is garbled", peer_)); };
  const auto kind = load_integer<uint32_t>(fields.data());
  if (load_integer<uint32_t>(&fields[kCheckedBytes]) != crc32_of(fields.first(kCheckedBytes)) ||
      kind > static_cast<uint32_t>(MessageKind::Farewell))
    throw garbled();
  const auto size = load_integer<uint64_t>(&fields[8]);
  if (const uint64_t limit = std::min<uint64_t>(most_bytes, PTRDIFF_MAX); size > limit) {
    throw Disconnected(fmt::format("a message from {} has {}, and the limit is {}", peer_, size_text(size),
                                   size_text(limit)));
  }
  Message message{static_cast<MessageKind>(kind), read(size, patience)};
  if (load_integer<uint32_t>(&fields[4]) != crc32_of(bytes_of(message.payload))) throw garbled();
  return message;
}

void Channel::finish() {
  if (shutdown(output_.descriptor(), SHUT_WR) != 0) return;
  std::array<char, 1 << 14> ignored{};
  const auto start = Clock::now();
  while (Clock::now() - start < kLinger && wait_for_input(kLinger) &&
         ::read(input_.descriptor(), ignored.data(), ignored.size()) > 0) {
  }
}

void Channel::shut_down() const { shutdown(input_.descriptor(), SHUT_RDWR); }

void Channel::close() {
  input_ = File(-1, "");
  output_ = File(-1, "");
}

std::pair<File, File> socket_pair() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw unsupported("cannot make a pair of sockets: {}", last_system_error());
  return {File(ends[0], "socket"), File(ends[1], "socket")};
}

}  // namespace tilery::runtime::rpc
