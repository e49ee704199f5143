#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "runtime/machine.h"
#include "runtime/rpc/process.h"
#include "runtime/rpc/session.h"

namespace tilery::runtime::rpc {

struct ConnectOptions {
  std::string key;
  Seconds timeout{60};  // for a sign of life, which a server gives even while it computes
  std::function<void()> poll;
};

// A client's side. Any number of threads may use it; their requests take turns.
class Connection {
 public:
  // The exclusive use of a connection, for requests that belong together.
  class Turn {
   public:
    // `poll` is called while waiting. If it throws during a request, the connection closes, which stops the
    // work.
    Turn(Connection& connection, const std::function<void()>& poll);

    // Returns the reply's payload, or throws the server's error.
    std::string request(MessageKind kind, std::string_view payload,
                        const std::function<void(std::string_view)>& on_observed = {});

   private:
    Connection& connection_;
    std::unique_lock<std::timed_mutex> lock_;
    Patience patience_;
  };

  // "exec:COMMAND", or an address; see tcp.h.
  Connection(std::string_view remote, const ConnectOptions& options);
  // To a server in a copy of this process.
  Connection(const Limits& limits, const ConnectOptions& options);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  const Machine& machine() const { return machine_; }
  uint64_t most_bytes() const { return most_bytes_; }
  // A request that is under way fails.
  void close();

  // The server hears of it before the next load, so that no destructor waits for the network.
  void forget_model(int64_t model);
  std::vector<int64_t> take_forgotten_models();

 private:
  void open(std::string_view remote, const ConnectOptions& options);
  void start(const ConnectOptions& options, const std::function<void()>& open_channel);
  Message exchange(MessageKind kind, std::string_view payload, const Patience& patience,
                   const std::function<void(std::string_view)>& on_observed);
  Message receive_answer(const Patience& patience, const std::function<void(std::string_view)>& on_observed);
  // Closes, and returns the error for this request and every later one.
  Error fail(const Error& cause, bool was_cut);
  void disconnect();

  std::string name_;
  Seconds timeout_;
  pid_t owner_;
  std::timed_mutex mutex_;
  std::optional<Process> command_;
  std::optional<Channel> channel_;
  std::string why_closed_ = "it was closed";
  Machine machine_;
  uint64_t most_bytes_ = 0;
  std::atomic<bool> is_closing_ = false;
  // For what is used without a turn: the list below, and whether there is a channel.
  std::mutex state_mutex_;
  std::vector<int64_t> forgotten_;
};

}  // namespace tilery::runtime::rpc
