// The stores that reductions become: x = combine(x, term).
#pragma once

#include "loop/ir.h"

namespace tilery::loop {

bool is_update(const Store& store);

struct Fold {
  Combiner combiner;
  expr::Op across_lanes;
};
Fold fold_of(expr::Op update);

// A sum of products may round once per term.
Expr fuse_multiply_add(const Expr& update);

}  // namespace tilery::loop
