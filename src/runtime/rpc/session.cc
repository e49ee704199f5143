#include "runtime/rpc/session.h"

#include <sys/resource.h>

#include <algorithm>
#include <csignal>

#include "runtime/rpc/handshake.h"
#include "runtime/rpc/messages.h"
#include "runtime/rpc/process.h"
#include "runtime/rpc/worker.h"
#include "support/backtrace.h"

namespace tilery::runtime::rpc {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Seconds kTimeToProveKey{10};
constexpr Seconds kHeartbeat{0.5};
constexpr Seconds kTimeToSayFarewell{2};
constexpr Seconds kTimeToDie{10};

// Over a network, a stranger could otherwise hold a connection by sending a byte now and then.
void authenticate(Channel& client, const std::string& key, const Limits& limits,
                  const std::function<void()>& poll) {
  const Seconds allowed = key.empty() ? limits.idle : std::min(limits.idle, kTimeToProveKey);
  const auto watch_clock = [&, start = Clock::now()] {
    poll();
    if (Clock::now() - start > allowed)
      throw Disconnected(
          fmt::format("the client did not finish its greeting within {:g} s", allowed.count()));
  };
  greet_client(client, key, {.poll = watch_clock});
}

class Session {
 public:
  Session(Channel& client, const Limits& limits, const std::filesystem::path& folder,
          const std::function<void()>& poll)
      : Session(client, limits, folder, poll, socket_pair()) {}

  void serve() {
    const Welcome welcome{this_machine(), static_cast<int64_t>(std::min<uint64_t>(limits_.bytes, INT64_MAX))};
    client_.send(MessageKind::Reply, pack(welcome), patience_);
    while (true) relay(client_.receive(limits_.bytes, patience_));
  }

 private:
  Session(Channel& client, const Limits& limits, const std::filesystem::path& folder,
          const std::function<void()>& poll, std::pair<File, File> sockets)
      : client_(client),
        limits_(limits),
        patience_{limits.idle, poll},
        folder_(folder),
        to_worker_(std::move(sockets.first), "the worker"),
        worker_(Process::fork(SIGKILL, [&] { become_worker(std::move(sockets.second)); })) {}

  void become_worker(File socket) {
    client_.close();
    to_worker_.close();
    write_backtrace_on_crash(last_words_.descriptor());
    std::filesystem::current_path(folder_);
    Channel channel(std::move(socket), "the server");
    work(channel, folder_, limits_.bytes);
  }

  void relay(Message request) {
    const auto start = Clock::now();
    const auto watch_clock = [&] {
      patience_.poll();
      if (Clock::now() - start > limits_.request) {
        worker_.signal(SIGABRT);
        worker_.ends_within(kTimeToSayFarewell);
        throw Error(
            ErrorKind::InvalidInput,
            fmt::format("the request took longer than the server's --timeout of {:g} s, and was stopped",
                        limits_.request.count()),
            last_words_.contents());
      }
    };
    const Patience with_worker{.poll = watch_clock};
    blaming_worker([&] { to_worker_.send(request.kind, std::exchange(request.payload, {}), with_worker); });
    for (bool is_answered = false; !is_answered;) {
      // This tells a slow model from a dead line, on both sides.
      while (!to_worker_.wait_for_input(kHeartbeat)) {
        watch_clock();
        client_.send(MessageKind::Working, "", patience_);
      }
      Message answer{};
      blaming_worker([&] { answer = to_worker_.receive(UINT64_MAX, with_worker); });
      client_.send(answer.kind, answer.payload, patience_);
      is_answered = answer.kind != MessageKind::Observed;
    }
  }

  void blaming_worker(const std::function<void()>& talk) {
    try {
      talk();
    } catch (const Disconnected&) {
      const std::string ending = worker_.ends_within(kTimeToDie) ? worker_.ending() : "stopped answering";
      throw Error(ErrorKind::InvalidModel, "the model crashed: its process on the server " + ending,
                  last_words_.contents());
    }
  }

  Channel& client_;
  Limits limits_;
  Patience patience_;
  std::filesystem::path folder_;
  File last_words_ = File::in_memory("backtrace");
  Channel to_worker_;
  Process worker_;
};

void say_farewell(Channel& client, const Error& reason) noexcept {
  try {
    client.send(MessageKind::Farewell, pack_error(reason), {kTimeToSayFarewell});
    client.finish();
  } catch (const std::exception&) {
    return;  // it has gone already
  }
}

}  // namespace

void serve_client(Channel& client, const std::string& key, const Limits& limits,
                  const std::filesystem::path& folder, const std::function<void()>& poll) {
  authenticate(client, key, limits, poll);
  try {
    Session(client, limits, folder, poll).serve();
  } catch (const Disconnected& error) {
    if (error.is_orderly()) return;
    say_farewell(client, error);
    throw;
  } catch (const Error& error) {
    say_farewell(client, error);
    throw;
  } catch (const std::bad_alloc&) {
    say_farewell(client, unsupported("the server is out of memory"));
    throw;
  }
}

}  // namespace tilery::runtime::rpc
