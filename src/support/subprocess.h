// Other programs, such as compilers.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace tilery {

// The first program of that name on PATH, or an empty path.
std::filesystem::path find_on_path(std::string_view name);

bool is_program(const std::filesystem::path& path);

struct ProgramResult {
  bool succeeded = false;
  std::string ending;  // "exit status 1" or "signal 9"
  std::string output;  // stdout and stderr
};

// Runs it with no shell and no input, and waits. `scratch` is its working folder and its TMPDIR, so that
// whatever it leaves is there. Throws Unsupported if it cannot start.
ProgramResult run_program(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                          const std::filesystem::path& scratch);

}  // namespace tilery
