// Small pieces of the code that a GPU's threads run.
#pragma once

#include <functional>
#include <string>

#include "loop/ir.h"

namespace tilery::loop {

using Writer = std::function<Body(const Expr& variable)>;

Stmt repeated(const std::string& name, const Expr& extent, const Writer& body);
// The device's compiler writes it out, so arrays that it indexes stay in registers.
Stmt unrolled(const std::string& name, int64_t extent, const Writer& body);
// A function's statement: a line of blocks, each a line of threads.
Stmt grid(const Expr& block, const Expr& blocks, const Expr& thread, int64_t threads, Body body);
inline Stmt barrier() { return {Intrinsic{Intrinsic::Kind::Barrier}}; }
// `place` is a load.
Stmt assign(const Expr& place, const Expr& value);
void append(Body& body, Body more);

// Assigns for each `lane` below `count`, with vector loads and stores wherever those are provably aligned.
Body assign_run(const Expr& lane, int64_t count, const Expr& place, const Expr& value);

}  // namespace tilery::loop
