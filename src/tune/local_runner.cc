#include "tune/local_runner.h"

#include <dlfcn.h>

#include <filesystem>

#include "support/error.h"
#include "support/subprocess.h"

namespace tilery::tune {
namespace {

constexpr const char* kRunner = "tilery-runner";

std::filesystem::path find_runner() {
  std::error_code unknown;
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&find_runner), &own);
  const std::filesystem::path library =
      std::filesystem::path(own.dli_fname ? own.dli_fname : "").parent_path();
  // From the command, the C++ library, and the Python package as it is built and as it is installed.
  for (const std::filesystem::path& folder :
       {std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path(), library / "../bin",
        library / "../../bin", library / "../../../../bin"}) {
    if (folder.is_absolute() && is_program(folder / kRunner)) return folder / kRunner;
  }
  std::filesystem::path on_path = find_on_path(kRunner);
  if (on_path.empty())
    throw unsupported("tuning for a GPU needs the program {}; put its folder on PATH", kRunner);
  return on_path;
}

std::string quoted_for_shell(const std::string& text) {
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::string local_runner(double timeout) {
  return fmt::format("exec:exec {} serve --stdio --timeout {:f} --max-size 1TiB",
                     quoted_for_shell(find_runner()), timeout);
}

}  // namespace tilery::tune
