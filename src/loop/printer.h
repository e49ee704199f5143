#pragma once

#include "loop/ir.h"

namespace tilery::loop {

std::string to_string(const Body& body);
std::string to_string(const TileShape& shape);
std::string to_string(const Function& function);

}  // namespace tilery::loop
