#include "cli/command_line.h"
#include "cli/doctor.h"

int main(int argc, char** argv) {
  using namespace tilery::cli;
  const auto add_commands = [](CLI::App& app) {
    add_runner_commands(app);
    add_doctor(app, nullptr);
  };
  return run_command_line(argc, argv, {"tilery-runner", "Runs models that Tilery compiled.", add_commands});
}
