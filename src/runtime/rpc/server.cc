#include "runtime/rpc/server.h"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <list>
#include <memory>
#include <thread>

#include "runtime/rpc/process.h"
#include "support/temporary_folder.h"

namespace tilery::runtime::rpc {
namespace {

constexpr Seconds kTimeToStop{5};

// The listener owns the folder, so that it goes however the child ends.
struct Child {
  std::unique_ptr<TemporaryFolder> folder;
  Process process;
};

volatile std::sig_atomic_t is_stopping = 0;

void take_signals() {
  const auto stop = [](int) { is_stopping = 1; };
  std::signal(SIGINT, stop);
  std::signal(SIGTERM, stop);
  if (std::signal(SIGHUP, stop) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // as under nohup
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, a child's ending would be lost
}

void check_signals() {
  if (is_stopping) throw invalid_input("the server was stopped");
}

File take_stream(int descriptor) {
  if (isatty(descriptor))
    throw invalid_input("--stdio needs pipes, not a terminal; a client starts it through exec:COMMAND");
  return {fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "standard stream"};
}

}  // namespace

void serve_standard_streams(const Limits& limits) {
  take_signals();
  Channel client(take_stream(STDIN_FILENO), take_stream(STDOUT_FILENO), "the client");
  // Whatever is printed from now on must not fall among the messages.
  const File nothing(open("/dev/null", O_RDONLY | O_CLOEXEC), "/dev/null");
  dup2(nothing.descriptor(), STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  serve_client(client, "", limits, TemporaryFolder().path(), check_signals);
}

void serve_tcp(File listener, const std::string& key, const Limits& limits,
               const std::function<void(std::string_view)>& log) {
  TILERY_ASSERT(!key.empty());
  take_signals();
  const auto serve = [&](File socket, const std::filesystem::path& folder) {
    listener = File(-1, "");
    const std::string address = socket.name();
    try {
      Channel client(std::move(socket), "the client");
      serve_client(client, key, limits, folder, check_signals);
    } catch (const std::exception& error) {
      log(fmt::format("{}: {}", address, error.what()));
    }
    std::filesystem::remove_all(folder);  // in case the listener has been killed
  };

  std::list<Child> children;
  while (!is_stopping) {
    children.remove_if([](Child& child) { return child.process.ends_within(Seconds(0)); });
    if (children.size() >= kMostClients) {
      std::this_thread::sleep_for(kPollInterval);
    } else if (std::optional<File> socket = accept_within(listener, kPollInterval)) {
      try {
        auto folder = std::make_unique<TemporaryFolder>();
        Process process = Process::fork(SIGTERM, [&] { serve(std::move(*socket), folder->path()); });
        children.push_back({std::move(folder), std::move(process)});
      } catch (const Error& error) {
        log(error.what());
      }
    }
  }
  for (const Child& child : children) child.process.signal(SIGTERM);
  for (Child& child : children) child.process.ends_within(kTimeToStop);
}

}  // namespace tilery::runtime::rpc
