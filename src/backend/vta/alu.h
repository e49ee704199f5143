#pragma once

#include <vector>

#include "expr/expr.h"
#include "runtime/vta/isa.h"

namespace tilery::vta {

// A formula as the ALU computes it: one operation after another, in place.
struct AluChain {
  struct Step {
    runtime::vta::AluOp op;
    int64_t immediate = 0;
    expr::Expr operand;  // a load; undefined to use the immediate
  };

  expr::Expr first;  // a load; undefined for zero
  std::vector<Step> steps;
};

// Throws InvalidInput for a formula that is no such chain.
AluChain chain_of(const expr::Expr& value);

}  // namespace tilery::vta
