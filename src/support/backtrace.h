#pragma once

#include <string>

namespace tilery {

// The calling thread's frames, innermost first and one to a line: "file(symbol+offset)", as addr2line takes
// them.
std::string current_backtrace();

// From now on, a fatal signal first writes the frames of its thread to this descriptor.
void write_backtrace_on_crash(int descriptor);

}  // namespace tilery
