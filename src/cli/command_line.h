#pragma once

namespace tilery::cli {

struct CompileCommand;
using Compiler = void (*)(const CompileCommand&);

// Runs one command and returns the exit status. With no compiler, this is tilery-runner.
int run_command_line(int argc, char** argv, Compiler compiler);

}  // namespace tilery::cli
