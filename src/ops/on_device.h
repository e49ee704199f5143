#pragma once

#include <string>

#include "graph/operator.h"
#include "loop/builder.h"

namespace tilery::ops {

// Its input, as it is on a device. Placement pins the kernel that computes the input, and copies if it
// cannot.
struct OnDevice {
  static constexpr std::string_view name = "on_device";
  static constexpr graph::Structure structure = graph::Structure::Opaque;
  std::string device;

  graph::TensorType infer(graph::Types inputs, graph::Assertions&) const { return inputs[0]; }
  expr::Buffer compute(loop::Builder& b, graph::Buffers inputs, const graph::TensorType& result) const {
    return b.compute(name, result.shape, [&](const expr::Indices& at) { return inputs[0](at); });
  }
  std::string attributes() const { return device; }
  OnDevice permuted(const graph::Axes&) const { return *this; }
  bool operator==(const OnDevice&) const = default;
};

}  // namespace tilery::ops
