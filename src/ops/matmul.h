#pragma once

#include "ops/common.h"

namespace tilery::ops {

// [batch..., m, k] times [batch..., k, n]. The batch axes broadcast.
struct MatMul {
  static constexpr std::string_view name = "matmul";
  static constexpr Structure structure = Structure::Contraction;

  bool widens = false;  // narrow integers to int32

  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const MatMul&) const = default;
};

// NumPy's matmul, which takes vectors too.
Value matmul(graph::Builder& g, const Value& a, const Value& b);

}  // namespace tilery::ops
