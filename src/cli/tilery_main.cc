#include "cli/command_line.h"
#include "cli/commands.h"

int main(int argc, char** argv) {
  using namespace tilery::cli;
  const Compiler compiler{compile, verify, check};
  return run_command_line(argc, argv, &compiler);
}
