#pragma once

#include "ops/window.h"

namespace tilery::ops {

// (input, weights, optional bias). In either layout the weights are [outputs, inputs per group, window...].
struct Conv {
  static constexpr std::string_view name = "conv";
  static constexpr Structure structure = Structure::Contraction;

  Window window;
  int64_t groups = 1;
  // If set, the factors are narrow integers, the bias and the result are int32, and the padding holds this.
  std::optional<int64_t> zero_point;

  std::string attributes() const;
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const Conv&) const = default;
};

}  // namespace tilery::ops
