#include "graph/external.h"

#include "loop/builder.h"

namespace tilery::graph {

std::vector<Buffer> External::compute(loop::Builder& b, Buffers, Types) const {
  std::vector<Buffer> unknown;
  for (const TensorType& type : results) unknown.push_back(b.temporary(name, type.dtype, type.shape));
  return unknown;
}

}  // namespace tilery::graph
