// Operators that scale elements by statistics along some axes. Their `axes` are sorted.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

struct Softmax {
  static constexpr std::string_view name = "softmax";
  static constexpr Structure structure = Structure::Reduction;

  Axes axes;
  bool logarithmic = false;

  std::string attributes() const {
    return "axes=" + graph::to_string(axes) + (logarithmic ? ", logarithmic" : "");
  }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Axes reduced_axes() const { return axes; }
  Softmax permuted(const Axes& order) const { return {moved_axes(axes, order), logarithmic}; }
  bool operator==(const Softmax&) const = default;
};

// (x - mean) / sqrt(variance + epsilon): the core of layer, instance and group normalisation.
struct Standardize {
  static constexpr std::string_view name = "standardize";
  static constexpr Structure structure = Structure::Reduction;

  Axes axes;
  float epsilon = 0;

  std::string attributes() const;
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Axes reduced_axes() const { return axes; }
  Standardize permuted(const Axes& order) const { return {moved_axes(axes, order), epsilon}; }
  bool operator==(const Standardize&) const = default;
};

}  // namespace tilery::ops
