// Operators that put elements in order. NaN is the largest value, and ties go to the lower position.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

// The positions, as int64, of the `k` largest or smallest elements along an axis, the most extreme first.
Value top_positions(graph::Builder& g, const Value& x, int axis, const Expr& k, bool largest);

// Describes the different rows of a matrix, with vectors of int64.
struct UniqueRows {
  Value first_positions;
  Value numbers;  // for each row of the matrix, which of the different rows it is
  Value counts;
};
// They come in lexicographic order, or else in the order of first appearance.
UniqueRows unique_rows(graph::Builder& g, const Value& matrix, bool sorted);

}  // namespace tilery::ops
