#pragma once

#include "ops/common.h"

namespace tilery::ops {

enum class Interpolation { Nearest, Linear, Cubic };

// How many elements on each side of a point have a weight.
inline int radius_of(Interpolation interpolation) { return interpolation == Interpolation::Cubic ? 2 : 1; }
// The weight, in Linear or Cubic interpolation, of an element at some distance from the point.
Expr interpolation_weight(Interpolation interpolation, const Expr& distance,
                          double cubic_coefficient = -0.75);

// The members and their values are those of ONNX's Resize.
struct Resize {
  enum class Coordinates {
    HalfPixel,
    HalfPixelSymmetric,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    HalfPixelForNearest,
    Crop
  };
  enum class Rounding { HalfDown, HalfUp, Floor, Ceil, CeilIfShrinking };

  Interpolation interpolation = Interpolation::Nearest;
  Coordinates coordinates = Coordinates::Asymmetric;
  Rounding rounding = Rounding::CeilIfShrinking;
  double cubic_coefficient = -0.75;
  bool antialias = false;
  bool exclude_outside = false;
  double extrapolation = 0;
};

struct ResizedAxis {
  int axis;
  Expr size;
  Value exact_size;  // a float64 scalar: the input's size times the scale, which need not be whole
  Value region;      // float64 [start, end], as fractions of the axis; only for Crop
};

// Resizes one axis after another.
Value resize(graph::Builder& g, const Value& x, const std::vector<ResizedAxis>& axes, const Resize& how);

}  // namespace tilery::ops
