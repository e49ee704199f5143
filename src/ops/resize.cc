#include "ops/resize.h"

#include "ops/computation.h"
#include "ops/elementwise.h"
#include "ops/formula.h"
#include "ops/stages.h"

namespace tilery::ops {
namespace {

using Coordinates = Resize::Coordinates;

// Where each element of the result lies along the input's axis. Dividing last keeps whole positions exact.
Value source_points(graph::Builder& g, const Expr& extent, const ResizedAxis& to, Coordinates coordinates) {
  graph::Values inputs{to.exact_size};
  if (coordinates == Coordinates::Crop) inputs.push_back(to.region);
  Expr size = to.size;
  return tabulate(g, "points", inputs, {DType::Float64, {size}}, [=](Buffers in, const Indices& at) {
    Expr i = in_float64(at[0]);
    Expr length = in_float64(extent);
    Expr exact = in[0]({});
    Expr half = like(i, 0.5);
    Expr center = (i + half) * length / exact;
    switch (coordinates) {
      case Coordinates::HalfPixel: return center - half;
      case Coordinates::HalfPixelSymmetric:
        return length * half * (1 - in_float64(size) / exact) + center - half;
      case Coordinates::PytorchHalfPixel: return select(less(1, size), center - half, 0);
      case Coordinates::AlignCorners: return select(less(1, size), i * (length - 1) / (exact - 1), 0);
      case Coordinates::Asymmetric: return i * length / exact;
      case Coordinates::HalfPixelForNearest: return center;
      case Coordinates::Crop: break;
    }
    Expr span = (in[1]({1}) - in[1]({0})) * (length - 1);
    return in[1]({0}) * (length - 1) + select(less(1, size), i * span / in_float64(size - 1), span * half);
  });
}

Expr rounded(Resize::Rounding rounding, const Expr& exact_point, const Expr& shrinks) {
  // Scales are float32, so a third is not quite a third. Rounding as much restores the ties that were meant.
  Expr point = select(less(exact_point, 1 << 20), in_float64(cast(DType::Float32, exact_point)), exact_point);
  switch (rounding) {
    case Resize::Rounding::HalfDown: return ceil(point - like(point, 0.5));
    case Resize::Rounding::HalfUp: return floor(point + like(point, 0.5));
    case Resize::Rounding::Floor: return floor(point);
    case Resize::Rounding::Ceil: return ceil(point);
    case Resize::Rounding::CeilIfShrinking: break;
  }
  return select(shrinks, ceil(point), floor(point));
}

Value nearest(graph::Builder& g, const Value& x, const Value& points, const ResizedAxis& to,
              Resize::Rounding rounding) {
  int axis = to.axis;
  Expr extent = x.shape()[axis];
  Value sources = tabulate(g, "sources", {points, to.exact_size}, {DType::Int64, points.shape()},
                           [=](Buffers in, const Indices& at) {
                             Expr source = rounded(rounding, in[0](at), less(in[1]({}), in_float64(extent)));
                             return clamp(cast(DType::Int64, source), 0, cast(DType::Int64, extent - 1));
                           });
  return tabulate(g, "resize", {x, sources}, {x.dtype(), replaced(x.shape(), {axis}, to.size)},
                  [=](Buffers in, const Indices& at) {
                    return in[0](replaced(at, {axis}, cast(DType::Index, in[1]({at[axis]}))));
                  });
}

Value interpolated(graph::Builder& g, const Value& x, const Value& points, const ResizedAxis& to,
                   const Resize& how) {
  int axis = to.axis;
  Expr extent = x.shape()[axis];
  // Antialiasing widens the filter by as much as the axis shrinks.
  auto stretch = [=](const Buffer& exact_size) {
    return how.antialias ? maximum(in_float64(extent) / maximum(exact_size({}), 1), 1) : in_float64(1);
  };
  Expr radius = radius_of(how.interpolation);
  if (how.antialias) {
    radius = computed_sizes(g, {to.exact_size}, 1,
                            [=](Buffers in, size_t) { return ceil(in_float64(radius) * stretch(in[0])); })[0];
  }

  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    const Buffer& point = in[1];
    Shape table{point.shape()[0], 2 * radius};
    auto source = [&](const Indices& at) {
      return clamped_index(floor(point({at[0]}))) + 1 - radius + at[1];
    };
    Buffer sources = b.compute("sources", table, [&](const Indices& at) {
      return cast(DType::Int64, clamp(source(at), 0, extent - 1));
    });
    Buffer raw = b.compute("raw_weights", table, [&](const Indices& at) {
      Expr distance = (in_float64(source(at)) - point({at[0]})) / stretch(in[2]);
      Expr weight = interpolation_weight(how.interpolation, distance, how.cubic_coefficient);
      return how.exclude_outside ? select(is_within(source(at), extent), weight, 0) : weight;
    });
    Buffer totals = reduce_along(b, "totals", raw.shape(), {1}, loop::Combiner::Sum, raw);
    Buffer weights = b.compute("weights", table, [&](const Indices& at) {
      return cast(results[0].dtype, raw(at) / totals({at[0], 0}));
    });
    return std::vector{b.reduce("resize", results[0].shape, loop::Combiner::Sum, {table[1]},
                                [&](const Indices& at, const Indices& tap) {
                                  Expr weight = weights({at[axis], tap[0]});
                                  Expr element = in[0](
                                      replaced(at, {axis}, cast(DType::Index, sources({at[axis], tap[0]}))));
                                  // A neighbour with no weight must not pass on its NaN.
                                  return select(equal(weight, 0), weight, weight * element);
                                })};
  };
  return compute(g, "resize", {x, points, to.exact_size}, {{x.dtype(), replaced(x.shape(), {axis}, to.size)}},
                 stages)[0];
}

// Whether each point is on the input, ready to broadcast along `axis`.
Value is_on_input(graph::Builder& g, const Value& points, const Value& x, int axis) {
  Expr last = in_float64(x.shape()[axis] - 1);
  return tabulate(g, "is_inside", {points},
                  {DType::Bool, replaced(Shape(x.rank(), 1), {axis}, points.shape()[0])},
                  [=](Buffers in, const Indices& at) {
                    return less_equal(0, in[0]({at[axis]})) & less_equal(in[0]({at[axis]}), last);
                  });
}

}  // namespace

Expr interpolation_weight(Interpolation interpolation, const Expr& distance, double cubic_coefficient) {
  Expr d = abs(distance);
  if (interpolation == Interpolation::Linear) return maximum(1 - d, 0);
  Expr a = like(d, cubic_coefficient);
  Expr inner = ((a + 2) * d - (a + 3)) * d * d + 1;
  Expr outer = a * (d - 1) * (d - 2) * (d - 2);
  return select(less_equal(2, d), 0, select(less(d, 1), inner, outer));
}

Value resize(graph::Builder& g, const Value& x, const std::vector<ResizedAxis>& axes, const Resize& how) {
  bool blends = how.interpolation != Interpolation::Nearest;
  DType dtype = expect_same_dtype({x}, blends ? Domain::Number : Domain::Any);
  if (axes.empty()) return x;
  Value y = blends ? cast(g, x, is_float(dtype) ? working_type(dtype) : DType::Float64) : x;
  graph::Values inside;
  for (const ResizedAxis& to : axes) {
    const Expr& extent = x.shape()[to.axis];
    g.require(less(0, extent) | equal(to.size, 0), "an empty axis cannot be made longer");
    Value points = source_points(g, extent, to, how.coordinates);
    if (how.coordinates == Coordinates::Crop) inside.push_back(is_on_input(g, points, x, to.axis));
    y = blends ? interpolated(g, y, points, to, how) : nearest(g, y, points, to, how.rounding);
  }
  y = cast(g, blends && !is_float(dtype) ? g.add(kRound, {y}) : y, dtype);
  for (const Value& mask : inside) y = g.add(Where{}, {mask, y, graph::scalar(dtype, how.extrapolation)});
  return y;
}

}  // namespace tilery::ops
