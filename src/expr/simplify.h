#pragma once

#include "expr/expr.h"

namespace tilery::expr {

// Simplifies, bounds and proves things about index expressions, knowing the ranges of loop variables. It does
// no algebra on a model's data, so NaN, infinity and wrap-around are never lost.
class Analyzer {
 public:
  Analyzer();
  ~Analyzer();
  Analyzer(const Analyzer&) = delete;
  Analyzer& operator=(const Analyzer&) = delete;

  // Declares 0 <= variable < extent. Bind outer loops first.
  void bind(const Expr& variable, const Expr& extent);

  // Index expressions that are equal as polynomials simplify to the same expression.
  Expr simplify(const Expr& e);
  Interval bounds(const Expr& index);
  // False means "false or unknown".
  bool can_prove(const Expr& condition);

 private:
  class Simplifier;
  std::unique_ptr<Simplifier> simplifier_;
};

// The same, knowing only the declared ranges of dimensions.
Expr simplify(const Expr& e);
Interval bounds(const Expr& index);
bool can_prove(const Expr& condition);

}  // namespace tilery::expr
