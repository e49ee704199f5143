// Linear quantisation. Scales and zero points must broadcast against what they apply to, and
// a zero point that is not defined is 0.
#pragma once

#include "ops/storage.h"

namespace tilery::ops {

// Repeats each element `block` times along `axis`, up to a length of `extent`.
Value repeat_blocks(graph::Builder& g, const Value& x, int axis, int64_t block, const Expr& extent);

// x - zero_point, computed in `type`.
Value centered(graph::Builder& g, const Value& x, const Value& zero_point, DType type);

// (x, scale, optional zero point): (x - zero_point) * scale.
struct Dequantize {
  static constexpr std::string_view name = "dequantize";
  static constexpr Structure structure = Structure::Map;
  static constexpr bool decodes_weights = true;

  DType to;

  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Dequantize permuted(const Axes&) const { return *this; }
  bool operator==(const Dequantize&) const = default;
};
Value dequantize(graph::Builder& g, const Value& x, const Value& scale, const Value& zero_point, DType to);

// (x, scale of the same type, optional zero point): the value that is nearest to x / scale + zero_point.
// Integers always saturate.
struct Quantize {
  static constexpr std::string_view name = "quantize";
  static constexpr Structure structure = Structure::Map;

  DType to;
  Narrowing narrowing;

  std::string attributes() const { return Narrow{to, narrowing}.attributes(); }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Quantize permuted(const Axes&) const { return *this; }
  bool operator==(const Quantize&) const = default;
};
Value quantize(graph::Builder& g, const Value& x, const Value& scale, const Value& zero_point, DType to,
               Narrowing narrowing = {});

}  // namespace tilery::ops
