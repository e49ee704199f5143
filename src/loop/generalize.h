#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// A function without what is particular to one call of it, so that calls that differ only there share a
// kernel.
struct Generalized {
  // Its dimensions are named d0, d1, ..., and the message of each check is its status: "1", "2", ...
  Function function;
  std::vector<Expr> dims;           // what the dimensions stand for
  std::vector<std::string> checks;  // the original messages
};

Generalized generalize(Function function);

}  // namespace tilery::loop
