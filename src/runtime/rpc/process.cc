#include "runtime/rpc/process.h"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <thread>
#include <vector>

#include "support/lists.h"

namespace tilery::runtime::rpc {

Process Process::fork(int on_orphaned, const std::function<void()>& body) {
  const pid_t parent = getpid();
  const pid_t id = ::fork();
  if (id < 0) throw unsupported("cannot start a process: {}", last_system_error());
  if (id > 0) return Process(id);
  prctl(PR_SET_PDEATHSIG, on_orphaned);
  // The copy never returns into its parent's frames, whose destructors are not its to run.
  try {
    if (getppid() == parent) body();
  } catch (...) {
    _exit(EXIT_FAILURE);
  }
  _exit(EXIT_SUCCESS);
}

Process Process::spawn(const std::string& command, const File& socket) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, socket.descriptor(), STDOUT_FILENO);
  const std::array<const char*, 4> arguments{"sh", "-c", command.c_str(), nullptr};
  pid_t id = 0;
  errno = posix_spawn(&id, "/bin/sh", &actions, nullptr, const_cast<char**>(arguments.data()), environ);
  const std::string reason = last_system_error();
  posix_spawn_file_actions_destroy(&actions);
  if (id == 0) throw unsupported("cannot start a shell: {}", reason);
  return Process(id);
}

Process& Process::operator=(Process&& other) noexcept {
  std::swap(id_, other.id_);
  std::swap(status_, other.status_);
  return *this;
}

Process::~Process() {
  // This also finds out if a fork of the owner is asking, whose child it is not.
  if (ends_within(Seconds(0))) return;
  signal(SIGKILL);
  while (waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Process::signal(int number) const {
  if (id_ > 0) kill(id_, number);
}

// A process group would be simpler, but in one of its own ssh could not ask for a password.
void Process::terminate_tree() const {
  if (id_ == 0) return;
  std::multimap<pid_t, pid_t> children;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; !error && entry != end;
       entry.increment(error)) {
    const auto id = static_cast<pid_t>(std::strtol(entry->path().filename().c_str(), nullptr, 10));
    std::ifstream status(entry->path() / "status");
    for (std::string line; id > 0 && std::getline(status, line);) {
      if (line.starts_with("PPid:")) children.emplace(std::stoi(line.substr(5)), id);
    }
  }
  std::vector<pid_t> tree{id_};
  for (size_t i = 0; i < tree.size(); ++i) {
    while (const auto child = children.extract(tree[i])) tree.push_back(child.mapped());
    kill(tree[i], SIGTERM);
    kill(tree[i], SIGCONT);
  }
}

bool Process::ends_within(Seconds time) {
  const auto start = std::chrono::steady_clock::now();
  while (id_ > 0 && waitpid(id_, &status_, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() - start >= time) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  id_ = 0;
  return true;
}

std::string Process::ending() const {
  if (!WIFSIGNALED(status_)) return fmt::format("exited with status {}", WEXITSTATUS(status_));
  return fmt::format("died of signal {} ({})", WTERMSIG(status_), strsignal(WTERMSIG(status_)));
}

void close_descriptors_but(const std::vector<int>& kept) {
  std::vector<int> open;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error))
    open.push_back(std::stoi(entry.path().filename()));
  for (const int descriptor : open) {
    if (descriptor > STDERR_FILENO && !has(kept, descriptor)) close(descriptor);
  }
}

}  // namespace tilery::runtime::rpc
