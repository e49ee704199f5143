#include "graph/backend.h"

#include "graph/value.h"
#include "loop/schedule/choices.h"

namespace tilery::graph {

double typical_bytes(const Value& value) {
  double bytes = size_in_bytes(value.dtype());
  for (const expr::Expr& size : value.shape()) bytes *= loop::typical(size);
  return bytes;
}

}  // namespace tilery::graph
