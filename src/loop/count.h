// How much work a function does, in terms of its dimensions.
#pragma once

#include <optional>
#include <vector>

#include "expr/expr.h"

namespace tilery::loop {

struct Function;

// A sum of terms. Most loops just multiply a term by their extent. One whose iterations differ, as with the
// tail of a split or an overlapping region, stays a summation, so no nest needs a closed form.
struct Count {
  struct Range {
    expr::Expr variable;  // runs over [0, extent)
    expr::Expr extent;
    bool operator==(const Range&) const = default;
  };
  struct Term {
    std::vector<Range> over;  // outermost first
    expr::Expr value;
  };

  void add(const Count& other);

  std::vector<Term> terms;
};

// Arithmetic on floats: 2 for a multiply-add, none for a move, comparison, conversion or change of sign, and
// 1 for anything else. Empty if it depends on the data. Loops must not be vectorized yet.
std::optional<Count> count_operations(const Function& function);

// The bytes of its inputs and outputs that it must touch, each counted once.
expr::Expr count_bytes(const Function& function);

bool computes_in_float64(const Function& function);

}  // namespace tilery::loop
