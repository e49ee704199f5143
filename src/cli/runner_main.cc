#include "cli/command_line.h"

int main(int argc, char** argv) {
  using namespace tilery::cli;
  return run_command_line(argc, argv,
                          {"tilery-runner", "Runs models that Tilery compiled.", add_runner_commands});
}
