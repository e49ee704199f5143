#include "graph/operator.h"

#include "expr/simplify.h"
#include "support/error.h"

namespace tilery::graph {

void Assertions::require(const Expr& condition, std::string message) {
  if (expr::can_prove(condition)) return;
  if (expr::can_prove(~condition)) throw invalid_model("{}", message);
  undecided_.push_back({expr::simplify(condition), std::move(message)});
}

}  // namespace tilery::graph
