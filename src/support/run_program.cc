#include "support/run_program.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>

#include "support/error.h"
#include "support/file.h"
#include "support/text.h"

namespace tilery {
namespace {

std::vector<const char*> environment_with(const std::vector<std::string>& settings) {
  std::vector<const char*> environment;
  for (char** entry = environ; *entry; ++entry) {
    const auto replaces = [inherited = std::string_view(*entry)](std::string_view setting) {
      return inherited.starts_with(setting.substr(0, setting.find('=') + 1));
    };
    if (std::ranges::none_of(settings, replaces)) environment.push_back(*entry);
  }
  for (const std::string& setting : settings) environment.push_back(setting.c_str());
  environment.push_back(nullptr);
  return environment;
}

}  // namespace

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const char* folders = std::getenv("PATH");
  for (const std::string_view folder : split(folders ? folders : "/usr/bin:/bin", ":")) {
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    if (!folder.empty() && access(path.c_str(), X_OK) == 0 && !std::filesystem::is_directory(path))
      return path;
  }
  return std::nullopt;
}

ProgramResult run_program(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                          const std::vector<std::string>& settings) {
  std::vector<const char*> words{program.c_str()};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  words.push_back(nullptr);
  std::vector<const char*> environment = environment_with(settings);

  const File log = File::in_memory("log");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, log.descriptor(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t id = 0;
  const int error = posix_spawn(&id, program.c_str(), &actions, nullptr, const_cast<char**>(words.data()),
                                const_cast<char**>(environment.data()));
  posix_spawn_file_actions_destroy(&actions);
  errno = error;
  if (error != 0) throw unsupported("cannot run '{}': {}", program.string(), last_system_error());

  int status = 0;
  while (waitpid(id, &status, 0) < 0 && errno == EINTR) {
  }
  return {WIFEXITED(status) && WEXITSTATUS(status) == 0, log.contents()};
}

}  // namespace tilery
