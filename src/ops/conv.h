#pragma once

#include "ops/window.h"

namespace tilery::ops {

// (input, weights, optional bias). In either layout the weights are [outputs, inputs per group, window...].
struct Conv {
  static constexpr std::string_view name = "conv";
  static constexpr Structure structure = Structure::Contraction;

  Window window;
  int64_t groups = 1;

  std::string attributes() const;
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const Conv&) const = default;
};

}  // namespace tilery::ops
