// Which part of a buffer some loops touch.
#pragma once

#include "loop/locate.h"

namespace tilery::loop {

// The indices first, first + 1, ..., last of one dimension.
struct Span {
  Expr first;
  Expr last;
  bool is_tight = true;  // the loops really reach both ends
};

// A span that holds every value of `index` while `loops` run, in terms of the variables outside them. There
// is none if the index depends on data or is not monotonic. The analyzer must know all the enclosing loops.
std::optional<Span> span_of(const Expr& index, std::span<For* const> loops, expr::Analyzer& analyzer);

// Every value of an index expression, and perhaps some more, in increasing order. Intervals lose too much on
// the extents of nested regions, such as min(4 t + 5, n) - max(4 t - 1, 0). There is none if the variables
// have too many values to try.
std::optional<std::vector<int64_t>> possible_values(const Expr& index, expr::Analyzer& analyzer);
// INT64_MAX if there is no bound.
int64_t largest_value(const Expr& index, expr::Analyzer& analyzer);

}  // namespace tilery::loop
