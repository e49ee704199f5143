#include "cli/command_line.h"
#include "cli/commands.h"

int main(int argc, char** argv) { return tilery::cli::run_command_line(argc, argv, tilery::cli::compile); }
