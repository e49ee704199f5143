#pragma once

namespace CLI {
class App;
}

namespace tilery::cli {

struct Program {
  const char* name;
  const char* description;
  void (*add_commands)(CLI::App&);
};

void add_runner_commands(CLI::App& app);

// Runs one command and returns the exit status.
int run_command_line(int argc, char** argv, const Program& definition);

}  // namespace tilery::cli
