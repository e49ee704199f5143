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

}  // namespace tilery::loop
