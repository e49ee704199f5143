#include "cli/command_line.h"

int main(int argc, char** argv) { return tilery::cli::run_command_line(argc, argv, nullptr); }
