#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tilery {

// The first executable of that name in PATH's folders.
std::optional<std::filesystem::path> find_program(const std::string& name);

struct ProgramResult {
  bool succeeded;
  std::string log;  // its standard output and error
};

// Runs it without a shell or any input, and waits. `settings` such as "TMPDIR=/x" replace or add to this
// process's environment. Throws Unsupported if it cannot start.
ProgramResult run_program(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                          const std::vector<std::string>& settings = {});

}  // namespace tilery
