// Finds loops and blocks in a function, with the loops around them. Changing the body invalidates the
// results.
#pragma once

#include <string_view>

#include "expr/simplify.h"
#include "loop/ir.h"

namespace tilery::loop {

struct Location {
  Stmt* stmt = nullptr;
  std::vector<For*> loops;  // outermost first, without the statement itself
  size_t root = 0;          // which of the function's own statements holds it

  For& loop() const { return *stmt->as<For>(); }
  Block& block() const { return *stmt->as<Block>(); }
};

// In program order.
std::vector<Location> locate_all(Body& body, const std::function<bool(const Stmt&)>& wanted);
std::vector<Location> locate_blocks(Body& body);
std::vector<Location> locate_readers(Body& body, const Buffer& buffer);

// An unknown name is an InvalidInput error.
Location locate_loop(Body& body, std::string_view name);
Location locate_block(Body& body, std::string_view name);

void bind_loops(expr::Analyzer& analyzer, std::span<For* const> loops);

// `outermost` and the loops under it, for as long as each is the only statement of the one before.
std::vector<For*> perfect_nest(For& outermost);

}  // namespace tilery::loop
