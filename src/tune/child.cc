#include "tune/child.h"

#include <csignal>
#include <cstdlib>

#include "runtime/rpc/messages.h"
#include "runtime/rpc/process.h"
#include "runtime/timing.h"
#include "support/backtrace.h"
#include "support/temporary_folder.h"

namespace tilery::tune {
namespace {

using namespace runtime::rpc;

constexpr Seconds kChildPollInterval{0.02};
constexpr Seconds kTimeToDie{2};

}  // namespace

std::mutex& fork_mutex() {
  static std::mutex mutex;
  return mutex;
}

void run_in_child(const std::function<void()>& body, const File& output, double timeout, const Poll& poll) {
  File answer = File::in_memory("answer");
  const File last_words = File::in_memory("backtrace");
  // What a killed child leaves there is removed here.
  const TemporaryFolder folder;
  std::unique_lock lock(fork_mutex());
  Process child = Process::fork(SIGKILL, [&] {
    close_descriptors_but({output.descriptor(), answer.descriptor(), last_words.descriptor()});
    setenv("TMPDIR", folder.path().c_str(), 1);
    std::signal(SIGINT, SIG_IGN);
    write_backtrace_on_crash(last_words.descriptor());
    try {
      body();
      answer.write(bytes_of("+"));
    } catch (const Error& error) {
      answer.write(bytes_of("-" + pack_error(error)));
    } catch (const std::exception& error) {
      answer.write(bytes_of("-" + pack_error(internal_error("{}", error.what()))));
    }
  });
  lock.unlock();

  const double deadline = runtime::wall_clock().now() + timeout;
  while (!child.ends_within(kChildPollInterval)) {
    if (poll) poll();
    if (runtime::wall_clock().now() < deadline) continue;
    child.signal(SIGABRT);
    child.ends_within(kTimeToDie);
    throw Error(ErrorKind::Internal, fmt::format("compiling took longer than {:.0f} s", timeout),
                last_words.contents());
  }
  const std::string text = answer.contents();
  if (text.empty()) throw Error(ErrorKind::Internal, "the compiler " + child.ending(), last_words.contents());
  if (text[0] == '-') throw error_from(text.substr(1));
}

}  // namespace tilery::tune
