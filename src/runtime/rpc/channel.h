// Checked messages over a pair of file descriptors. docs/remote.md describes the protocol.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "support/error.h"
#include "support/file.h"

namespace tilery::runtime::rpc {

using Seconds = std::chrono::duration<double>;

// How long a wait goes without looking for a signal or a deadline.
constexpr std::chrono::milliseconds kPollInterval{100};

// A request is answered by any number of Working and Observed messages, and then one Reply or Failure.
// With Farewell, the server says why it closes the connection.
enum class MessageKind : uint32_t {
  Reply,
  Failure,
  Working,
  Observed,
  Prepare,
  Upload,
  Load,
  Run,
  Benchmark,
  Profile,
  PeakMemory,
  Farewell
};

struct Message {
  MessageKind kind;
  std::string payload;
};

// After this nothing more can be said on the channel.
class Disconnected : public Error {
 public:
  explicit Disconnected(std::string_view reason, bool is_orderly = false)
      : Error(ErrorKind::InvalidInput, reason), is_orderly_(is_orderly) {}

  // Whether the other side closed it between two messages.
  bool is_orderly() const { return is_orderly_; }

 private:
  bool is_orderly_;
};

struct Patience {
  Seconds silence = Seconds::max();  // for how long no byte may move
  std::function<void()> poll;        // called while waiting, and may throw to end that
};

class Channel {
 public:
  // `peer` names the other side in errors: "the server".
  Channel(File input, File output, std::string peer);
  // Over a socket.
  Channel(File both, std::string peer);

  const std::string& peer() const { return peer_; }

  // These throw Disconnected.
  void send(MessageKind kind, std::string_view payload, const Patience& patience);
  Message receive(uint64_t most_bytes, const Patience& patience);
  void write(std::string_view bytes, const Patience& patience);
  std::string read(size_t size, const Patience& patience);

  // Whether, within that time, there is something to read or the other side has closed.
  bool wait_for_input(Seconds time) const;
  // Lets the other side read what was sent. Closing a socket with unread input would discard that.
  void finish();
  void close();
  // Ends a socket's connection, for forks that share it too. Another thread may be using the channel.
  void shut_down() const;

 private:
  void wait(const File& file, short event, const Patience& patience) const;
  size_t read_some(char* into, size_t size, const Patience& patience);

  File input_;
  File output_;
  std::string peer_;
};

// Two sockets that are connected to each other.
std::pair<File, File> socket_pair();

}  // namespace tilery::runtime::rpc
