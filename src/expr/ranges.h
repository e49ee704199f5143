#pragma once

#include <unordered_map>

#include "expr/polynomial.h"

namespace tilery::expr {

// What follows from the ranges of variables: constant bounds, and inequalities between polynomials.
// Divisors are taken not to be zero.
class Ranges {
 public:
  // Declares 0 <= variable < extent, and returns whether that is news.
  bool bind(const Expr& variable, const Expr& extent);

  Interval bounds(const Expr& index);
  Interval bounds(const Polynomial& polynomial);

  // False means "false or unknown".
  bool is_nonnegative(const Polynomial& polynomial);
  bool is_at_most(const Expr& a, const Expr& b);

 private:
  struct Binding {
    Expr extent;
    int order;
  };

  Interval compute_bounds(const Expr& index);
  Expr innermost_atom(const Polynomial& polynomial) const;
  bool prove_nonnegative(const Polynomial& polynomial, int steps_left);

  std::unordered_map<Expr, Binding> bindings_;
  std::unordered_map<Expr, Interval> known_bounds_;
  int next_order_ = 0;
};

}  // namespace tilery::expr
