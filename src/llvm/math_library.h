// The system's functions that generated code may call. It imports nothing else.
#pragma once

#include <array>
#include <string_view>

namespace tilery::native {

// By their names for double; each is also there for float, with an "f" at the end.
inline constexpr auto kMathFunctions = std::to_array<std::string_view>(
    {"acos", "acosh", "asin", "asinh", "atan",      "atanh", "ceil", "cos",  "cosh", "erf",
     "exp",  "floor", "fmod", "log",   "nearbyint", "pow",   "sin",  "sinh", "tan",  "tanh"});

// From libgcc, for the divisions and conversions that 32-bit Arm has no instruction for.
inline constexpr auto kArmHelpers = std::to_array<std::string_view>(
    {"__aeabi_idiv", "__aeabi_idivmod", "__aeabi_uidiv", "__aeabi_uidivmod", "__aeabi_ldivmod",
     "__aeabi_uldivmod", "__aeabi_l2f", "__aeabi_l2d", "__aeabi_ul2f", "__aeabi_ul2d", "__aeabi_f2lz",
     "__aeabi_f2ulz", "__aeabi_d2lz", "__aeabi_d2ulz"});

}  // namespace tilery::native
