#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// Where a buffer lives, and which part of it is held at a time.
struct Storage {
  Buffer buffer;
  Expr loop;  // the variable of the loop whose iterations each have their own, if there is one
  bool is_per_worker = false;  // or per thread of a GPU
  Indices origin;
  Shape shape;
  Shape used;  // of that, in one iteration
  MemoryScope scope = MemoryScope::Global;
};

// Gives each temporary to the innermost loop that holds all its uses, and shrinks it to what one iteration
// of that loop computes.
std::vector<Storage> place_temporaries(Function& function);

}  // namespace tilery::loop
