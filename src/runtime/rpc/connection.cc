#include "runtime/rpc/connection.h"

#include <unistd.h>

#include <csignal>

#include "runtime/rpc/handshake.h"
#include "runtime/rpc/messages.h"
#include "runtime/rpc/server.h"
#include "runtime/rpc/tcp.h"
#include "support/text.h"

namespace tilery::runtime::rpc {
namespace {

constexpr std::string_view kExec = "exec:";
constexpr Seconds kTimeToExit{2};

}  // namespace

Connection::Connection(std::string_view remote, const ConnectOptions& options)
    : name_(fmt::format("the remote '{}'", remote)), timeout_(options.timeout), owner_(getpid()) {
  start(options, [&] { open(trimmed(remote), options); });
}

Connection::Connection(const Limits& limits, const ConnectOptions& options)
    : name_("the child process"), timeout_(options.timeout), owner_(getpid()) {
  start(options, [&] {
    std::pair<File, File> sockets = socket_pair();
    command_ = Process::fork(SIGTERM, [&] {
      dup2(sockets.second.descriptor(), STDIN_FILENO);
      dup2(STDIN_FILENO, STDOUT_FILENO);
      close_descriptors_but({});
      serve_standard_streams(limits);
    });
    channel_.emplace(std::move(sockets.first), "the server");
  });
}

void Connection::start(const ConnectOptions& options, const std::function<void()>& open_channel) {
  try {
    open_channel();
    greet_server(*channel_, options.key, !command_, {timeout_, options.poll});
    const auto welcome = unpack<Welcome>(receive_answer({timeout_, options.poll}, {}).payload);
    machine_ = welcome.machine;
    most_bytes_ = welcome.most_bytes;
  } catch (const Disconnected& error) {
    throw fail(error, true);
  } catch (const Error& error) {
    throw fail(error, false);
  }
}

Connection::~Connection() { disconnect(); }

void Connection::open(std::string_view remote, const ConnectOptions& options) {
  const Patience patience{timeout_, options.poll};
  if (remote.find('\0') != std::string_view::npos) throw invalid_input("it holds a NUL character");
  if (remote.starts_with(kExec)) {
    if (remote == kExec) throw invalid_input("the command is missing");
    auto [own, other] = socket_pair();
    command_ = Process::spawn(std::string(remote.substr(kExec.size())), other);
    channel_.emplace(std::move(own), "the server");
  } else {
    const Address address = parse_address(remote);
    if (options.key.empty()) throw invalid_input("TCP needs the server's key; set TILERY_KEY, or give one");
    channel_.emplace(connect_to(address, patience), "the server");
  }
}

Message Connection::receive_answer(const Patience& patience,
                                   const std::function<void(std::string_view)>& on_observed) {
  while (true) {
    Message message = channel_->receive(UINT64_MAX, patience);
    if (message.kind == MessageKind::Farewell) throw error_from(message.payload);
    if (message.kind == MessageKind::Reply || message.kind == MessageKind::Failure) return message;
    if (message.kind == MessageKind::Observed && on_observed) on_observed(message.payload);
  }
}

Message Connection::exchange(MessageKind kind, std::string_view payload, const Patience& patience,
                             const std::function<void(std::string_view)>& on_observed) {
  try {
    try {
      channel_->send(kind, payload, patience);
    } catch (const Disconnected&) {
      // A server that has hung up may have said why.
      if (!channel_->wait_for_input(Seconds(0))) throw;
    }
    return receive_answer(patience, on_observed);
  } catch (const Disconnected& error) {
    throw fail(error, true);
  } catch (const Error& error) {
    throw fail(error, false);
  } catch (...) {
    why_closed_ = "a request was interrupted";
    disconnect();
    throw;
  }
}

Error Connection::fail(const Error& cause, bool was_cut) {
  if (!is_closing_) why_closed_ = cause.what();
  if (was_cut && !is_closing_ && command_ && command_->ends_within(kTimeToExit / 4))
    why_closed_ += "; the command " + command_->ending();
  disconnect();
  return Error(cause.kind(), why_closed_, cause.backtrace()).within(name_);
}

// At the end of its input, a server removes its files and exits.
void Connection::disconnect() {
  {
    const std::scoped_lock lock(state_mutex_);
    if (channel_ && getpid() == owner_) channel_->shut_down();
    channel_.reset();
  }
  if (command_ && !command_->ends_within(kTimeToExit)) {
    command_->terminate_tree();
    command_->ends_within(kTimeToExit);
  }
  command_.reset();
}

void Connection::close() {
  if (getpid() != owner_) return;
  {
    // This ends another thread's request, which would otherwise keep its turn.
    const std::scoped_lock lock(state_mutex_);
    is_closing_ = true;
    if (channel_) channel_->shut_down();
  }
  const Turn turn(*this, {});
  disconnect();
}

void Connection::forget_model(int64_t model) {
  const std::scoped_lock lock(state_mutex_);
  forgotten_.push_back(model);
}

std::vector<int64_t> Connection::take_forgotten_models() {
  const std::scoped_lock lock(state_mutex_);
  return std::exchange(forgotten_, {});
}

Connection::Turn::Turn(Connection& connection, const std::function<void()>& poll)
    : connection_(connection),
      lock_(connection.mutex_, std::defer_lock),
      patience_{connection.timeout_, poll} {
  if (getpid() != connection.owner_)
    throw invalid_input("{} belongs to the process that connected; connect again after a fork",
                        connection.name_);
  while (!lock_.try_lock_for(kPollInterval)) {
    if (poll) poll();
  }
}

std::string Connection::Turn::request(MessageKind kind, std::string_view payload,
                                      const std::function<void(std::string_view)>& on_observed) {
  if (!connection_.channel_)
    throw invalid_input("{} is no longer connected: {}", connection_.name_, connection_.why_closed_);
  if (payload.size() > connection_.most_bytes_) {
    throw invalid_input("{} takes messages of at most {} (its --max-size), and this one has {}",
                        connection_.name_, size_text(connection_.most_bytes_), size_text(payload.size()));
  }
  Message answer = connection_.exchange(kind, payload, patience_, on_observed);
  if (answer.kind == MessageKind::Failure) throw error_from(answer.payload);
  return std::move(answer.payload);
}

}  // namespace tilery::runtime::rpc
