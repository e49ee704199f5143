// Users' names and data as C, in which they stay text whatever they hold.
#pragma once

#include <string>

#include "support/bytes.h"
#include "support/dtype.h"

namespace tilery::c {

// Lower-case letters, digits and single underscores within them. It may be empty, or start with a digit.
std::string words_of(std::string_view name);

// Text of more than 1000 bytes is cut short, since C99 promises no long literals.
std::string string_literal(std::string_view text);
std::string comment(std::string_view text);

// From <stdint.h>. A type that C lacks is the unsigned integer that holds its bits.
std::string_view type_name(DType type);

// The braces and the lines of numbers that initialise an array. An empty one gets a zero.
std::string initializer(DType type, Bytes elements);

}  // namespace tilery::c
