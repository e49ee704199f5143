#include "cli/command_line.h"
#include "cli/commands.h"

int main(int argc, char** argv) {
  const tilery::cli::Compiler compiler{tilery::cli::compile, tilery::cli::verify};
  return tilery::cli::run_command_line(argc, argv, &compiler);
}
