#pragma once

#include <sys/types.h>

#include <functional>
#include <vector>

#include "runtime/rpc/channel.h"

namespace tilery::runtime::rpc {

// A child process, which is killed if it outlives this object.
class Process {
 public:
  // Runs `body` in a copy of this process, where it must need no lock that another thread may hold. The copy
  // gets `on_orphaned` when the calling thread dies.
  static Process fork(int on_orphaned, const std::function<void()>& body);
  // Runs a shell command with `socket` as its standard input and output.
  static Process spawn(const std::string& command, const File& socket);

  Process(Process&& other) noexcept : id_(std::exchange(other.id_, 0)), status_(other.status_) {}
  Process& operator=(Process&& other) noexcept;
  ~Process();

  void signal(int number) const;
  // Asks it, and all that it has started, to end.
  void terminate_tree() const;
  bool ends_within(Seconds time);
  // Once it has ended: "exited with status 1", or "died of signal 11 (Segmentation fault)".
  std::string ending() const;

 private:
  explicit Process(pid_t id) : id_(id) {}

  pid_t id_;  // zero once it has ended
  int status_ = 0;
};

// For a copy of a process, so that it keeps none of the original's files and sockets open. The standard
// streams stay.
void close_descriptors_but(const std::vector<int>& kept);

}  // namespace tilery::runtime::rpc
