// The command that lists what this machine can compile for and run on.
#pragma once

#include <string>
#include <string_view>

namespace CLI {
class App;
}

namespace tilery::cli {

// Names what compiles for a kind of GPU, or throws an error that says how to get it.
using CompilerFinder = std::string (*)(std::string_view kind);

// A program that has no compiler gives no finder.
void add_doctor(CLI::App& parent, CompilerFinder find_compiler);
void doctor(CompilerFinder find_compiler, bool json);

// A label, and beside it some lines.
void print_row(std::string_view label, std::string_view text);

}  // namespace tilery::cli
