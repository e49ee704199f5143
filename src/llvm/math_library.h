// The C library's functions that generated code may call. It imports nothing else.
#pragma once

#include <array>
#include <string_view>

namespace tilery::native {

// By their names for double; each is also there for float, with an "f" at the end.
inline constexpr auto kMathFunctions = std::to_array<std::string_view>(
    {"acos", "acosh", "asin", "asinh", "atan",      "atanh", "ceil", "cos",  "cosh", "erf",
     "exp",  "floor", "fmod", "log",   "nearbyint", "pow",   "sin",  "sinh", "tan",  "tanh"});

}  // namespace tilery::native
