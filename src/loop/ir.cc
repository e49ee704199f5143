#include "loop/ir.h"

#include "support/error.h"

namespace tilery::loop {

Expr identity_of(Combiner combiner, DType type) {
  switch (combiner) {
    case Combiner::Sum: return expr::integer(type, 0);
    case Combiner::Product: return expr::integer(type, 1);
    case Combiner::Min: return expr::highest(type);
    case Combiner::Max: return expr::lowest(type);
  }
  throw internal_error("unknown combiner");
}

Expr combine(Combiner combiner, const Expr& a, const Expr& b) {
  switch (combiner) {
    case Combiner::Sum: return a + b;
    case Combiner::Product: return a * b;
    case Combiner::Min: return minimum(a, b);
    case Combiner::Max: return maximum(a, b);
  }
  throw internal_error("unknown combiner");
}

}  // namespace tilery::loop
