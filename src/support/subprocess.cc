#include "support/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "support/error.h"
#include "support/file.h"
#include "support/text.h"

namespace tilery {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> environment_with_scratch(const fs::path& scratch) {
  std::vector<std::string> variables{"TMPDIR=" + scratch.native()};
  for (char** variable = environ; *variable; ++variable) {
    if (!std::string_view(*variable).starts_with("TMPDIR=")) variables.emplace_back(*variable);
  }
  return variables;
}

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

fs::path find_on_path(std::string_view name) {
  const char* folders = std::getenv("PATH");
  for (const std::string_view folder : split(folders ? folders : "", ":")) {
    if (fs::path path = fs::path(folder) / name; !folder.empty() && is_program(path)) return path;
  }
  return {};
}

ProgramResult run_program(const fs::path& program, const std::vector<std::string>& arguments,
                          const fs::path& scratch) {
  std::vector<std::string> words = arguments;
  words.insert(words.begin(), fs::absolute(program));
  std::vector<std::string> variables = environment_with_scratch(scratch);
  const File output = File::in_memory("output");

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addchdir_np(&actions, scratch.c_str());
  pid_t id = 0;
  const int failure = posix_spawn(&id, words[0].c_str(), &actions, nullptr, null_terminated(words).data(),
                                  null_terminated(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0)
    throw unsupported("cannot run '{}': {}", words[0], std::generic_category().message(failure));

  int status = 0;
  while (waitpid(id, &status, 0) < 0) {
    if (errno != EINTR) throw unsupported("cannot wait for '{}': {}", words[0], last_system_error());
  }
  return {.succeeded = WIFEXITED(status) && WEXITSTATUS(status) == 0,
          .ending = WIFEXITED(status) ? fmt::format("exit status {}", WEXITSTATUS(status))
                                      : fmt::format("signal {}", WTERMSIG(status)),
          .output = std::string(trimmed(output.contents()))};
}

}  // namespace tilery
