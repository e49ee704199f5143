#pragma once

namespace tilery::cli {

struct CompileCommand;
struct VerifyCommand;
struct CheckCommand;

// The commands that need the compiler.
struct Compiler {
  void (*compile)(const CompileCommand&);
  void (*verify)(const VerifyCommand&);
  void (*check)(const CheckCommand&);
};

// Runs one command and returns the exit status. With no compiler, this is tilery-runner.
int run_command_line(int argc, char** argv, const Compiler* compiler);

}  // namespace tilery::cli
