#pragma once

#include "graph/operator.h"
#include "loop/builder.h"

namespace tilery::ops {

// Its input, which is then stored: nothing fuses across it. It needs no kernel.
struct Boundary {
  static constexpr std::string_view name = "boundary";
  static constexpr graph::Structure structure = graph::Structure::Opaque;

  graph::TensorType infer(graph::Types inputs, graph::Assertions&) const { return inputs[0]; }
  expr::Buffer compute(loop::Builder& b, graph::Buffers inputs, const graph::TensorType& result) const {
    return b.compute(name, result.shape, [&](const expr::Indices& at) { return inputs[0](at); });
  }
  bool operator==(const Boundary&) const = default;
};

}  // namespace tilery::ops
