// Recognises the quantised values of a graph. Their steps are always int8 here: uint8 is shifted by 128.
#pragma once

#include <optional>
#include <vector>

#include "graph/builder.h"

namespace tilery::passes {

// A constant's elements.
struct Numbers {
  graph::Shape shape;
  std::vector<double> values;

  // Position `i` of the shape's only long axis, if it has one.
  double at(size_t i) const { return values.size() == 1 ? values[0] : values.at(i); }
  bool are_equal() const;
  // Whether they broadcast along that axis of a tensor of that rank, and along no other.
  bool vary_only_along(int axis, int rank) const;
  graph::Value as_constant(DType type) const;
};

// Empty unless the value is a constant of finite numbers, or one row of them dequantised.
std::optional<Numbers> numbers_of(const graph::Value& value);

// The real numbers (step - zero point) * scale.
struct Grid {
  Numbers scales;
  Numbers zero_points;

  bool is_uniform() const { return scales.are_equal() && zero_points.are_equal(); }
  double scale() const { return scales.at(0); }
  int64_t zero_point() const { return static_cast<int64_t>(zero_points.at(0)); }
};

// That of a Quantize or a Dequantize between float32 and a byte, if it is known.
std::optional<Grid> grid_of(const graph::Node& node);

struct Quantized {
  graph::Value steps;
  Grid grid;

  // The steps less their zero points, as int32.
  graph::Value centered(graph::Builder& g) const;
};

// For a dequantised value, or a view of one.
std::optional<Quantized> as_quantized(graph::Builder& g, const graph::Value& real);

// Steps as `type`, which is int8 or uint8.
graph::Value steps_as(graph::Builder& g, const graph::Value& steps, DType type);

}  // namespace tilery::passes
