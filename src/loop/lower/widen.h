// Scalar code, done for several values of a variable at once.
#pragma once

#include "loop/ir.h"

namespace tilery::loop {

// The values 0, 1, ..., count - 1 of `variable`.
struct Lanes {
  Expr variable;
  int count;
  Expr mask = expr::boolean(true);  // which of them exist; at least one does
};

// The mask of the first `active` lanes, where 0 < active <= count.
Expr first_lanes(const Expr& active, int count);

// A vector with the value of `scalar` in each lane. Lanes that are masked off load nothing and fail no check.
// Buffers must be flat, and indices simplified.
Expr widen(const Expr& scalar, const Lanes& lanes);

// Stores a vector to the elements that the scalar `index` names in each lane.
Store store_lanes(const Buffer& buffer, const Expr& index, const Expr& vector, const Lanes& lanes);

}  // namespace tilery::loop
