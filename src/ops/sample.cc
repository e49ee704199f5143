#include "ops/sample.h"

#include "ops/computation.h"
#include "ops/formula.h"
#include "ops/stages.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

Expr reflected(const Expr& index, const Expr& extent, bool align_corners) {
  Expr period = maximum(2 * (align_corners ? extent - 1 : extent), 1);
  Expr phase = floor_mod(index, period);
  return minimum(phase, period - phase - (align_corners ? 0 : 1));
}

Shape taps_of(const GridSample& how, size_t rank) {
  return Shape(rank, how.interpolation == Interpolation::Nearest ? 1 : 2 * radius_of(how.interpolation));
}

// What one tap adds to the value at `point` of the plane [batch, channel].
Expr weighted_pixel(const Buffer& image, Indices plane, const std::vector<Expr>& point, const Indices& tap,
                    const GridSample& how) {
  Expr weight = like(point[0], 1);
  Expr is_inside = expr::boolean(true);
  for (size_t i = 0; i < point.size(); ++i) {
    const Expr& extent = image.shape()[2 + i];
    Expr index = clamped_index(expr::apply(expr::Op::Round, {point[i]}));
    if (how.interpolation != Interpolation::Nearest) {
      Expr step = tap[i] + 1 - radius_of(how.interpolation);
      index = clamped_index(floor(point[i])) + step;
      weight = weight * interpolation_weight(how.interpolation,
                                             point[i] - floor(point[i]) - cast(weight.dtype(), step));
    }
    switch (how.outside) {
      case GridSample::Outside::Zeros: is_inside = is_inside & is_within(index, extent); break;
      case GridSample::Outside::Border: index = clamp(index, 0, extent - 1); break;
      case GridSample::Outside::Reflection: index = reflected(index, extent, how.align_corners); break;
    }
    plane.push_back(index);
  }
  if (how.interpolation == Interpolation::Nearest) return if_then_else(is_inside, image(plane), 0);
  return if_then_else(is_inside, cast(weight.dtype(), image(plane)), 0) * weight;
}

}  // namespace

Value grid_sample(graph::Builder& g, const Value& image, const Value& grid, GridSample how) {
  bool blends = how.interpolation != Interpolation::Nearest;
  DType dtype = expect_same_dtype({image}, Domain::Number);
  DType working = working_type(expect_same_dtype({grid}, Domain::Float));
  if (blends && working_type(dtype) != DType::Float32) working = DType::Float64;
  expect_least_rank(image, 3, "the input");
  expect_rank(grid, image.rank(), "the grid");
  size_t rank = image.rank() - 2;
  Shape sizes = first_of(after(grid.shape(), 1), rank);
  require_shape(g, grid, joined({{image.shape()[0]}, sizes, {rank}}), "the grid");
  for (const Expr& extent : after(image.shape(), 2)) g.require(less(0, extent), "the image is empty");

  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    auto term = [&](const Indices& at, const Indices& tap) {
      std::vector<Expr> point;
      for (size_t i = 0; i < rank; ++i) {
        Expr shifted = cast(working, in[1](joined({{at[0]}, after(at, 2), {rank - 1 - i}}))) + 1;
        Expr length = cast(working, in[0].shape()[2 + i]);
        point.push_back(how.align_corners ? shifted / 2 * (length - 1) : (shifted * length - 1) / 2);
      }
      return weighted_pixel(in[0], first_of(at, 2), point, tap, how);
    };
    Buffer sums = b.reduce("grid_sample", results[0].shape, loop::Combiner::Sum,
                           blends ? taps_of(how, rank) : Shape(), term);
    return std::vector{converted(b, sums, dtype)};
  };
  return compute(g, "grid_sample", {image, grid}, {{dtype, joined({first_of(image.shape(), 2), sizes})}},
                 stages)[0];
}

Value affine_grid(graph::Builder& g, const Value& matrices, const Shape& sizes, bool align_corners) {
  DType dtype = expect_same_dtype({matrices}, Domain::Float);
  size_t rank = sizes.size();
  expect_rank(matrices, 3, "theta");
  require_shape(g, matrices, {matrices.shape()[0], rank, rank + 1}, "theta");
  for (const Expr& size : sizes) g.require(less_equal(0, size), "a size is negative");
  return tabulate(g, "affine_grid", {matrices}, {dtype, joined({{matrices.shape()[0]}, sizes, {rank}})},
                  [=](Buffers in, const Indices& at) {
                    auto wide = [](const Expr& e) { return cast(DType::Float64, e); };
                    Expr sum = wide(in[0]({at[0], at.back(), rank}));
                    for (size_t i = 0; i < rank; ++i) {
                      Expr twice = 2 * at[1 + i];
                      Expr coordinate = align_corners ? wide(twice) / wide(maximum(sizes[i] - 1, 1)) - 1
                                                      : wide(twice + 1) / wide(sizes[i]) - 1;
                      sum = sum + wide(in[0]({at[0], at.back(), rank - 1 - i})) * coordinate;
                    }
                    return sum;
                  });
}

Value deformed_taps(graph::Builder& g, const Value& image, const Value& offsets, const Value& mask,
                    const Window& window, int64_t groups) {
  graph::Values inputs{image, offsets};
  if (mask.defined()) inputs.push_back(mask);
  DType working = working_type(expect_same_dtype(inputs, Domain::Float));
  if (groups < 1 || groups > INT32_MAX) throw invalid_model("there cannot be {} groups of offsets", groups);
  g.require(equal(floor_mod(image.shape()[1], groups), 0),
            "the channels do not divide into the groups of offsets");
  Assertions assertions;
  Shape windows = window.count(image.shape(), assertions);
  graph::check_limits(joined({{groups}, window.sizes()}));
  size_t rank = windows.size();
  Expr taps = expr::element_count(window.sizes());
  require_shape(g, offsets, joined({{image.shape()[0], groups * taps * rank}, windows}), "the offsets");
  if (mask.defined())
    require_shape(g, mask, joined({{image.shape()[0], groups * taps}, windows}), "the mask");

  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    auto term = [&](const Indices& at, const Indices& corner) {
      Indices place = after(at, 3);
      Expr tap = floor_div(at[1], floor_div(in[0].shape()[1], groups)) * taps + at[2];
      std::vector<Expr> point = window.position(place, expr::unflatten_index(at[2], window.sizes()));
      for (size_t i = 0; i < rank; ++i) {
        point[i] = cast(working, point[i] - window.slides[i].pad_before) +
                   widened(in[1](joined({{at[0], tap * rank + i}, place})));
      }
      Expr pixel = weighted_pixel(in[0], first_of(at, 2), point, corner, {});
      return in.size() == 3 ? pixel * widened(in[2](joined({{at[0], tap}, place}))) : pixel;
    };
    return std::vector{b.reduce("taps", results[0].shape, loop::Combiner::Sum, taps_of({}, rank), term)};
  };
  return compute(g, "deformed_taps", inputs,
                 {{working, joined({first_of(image.shape(), 2), {taps}, windows})}}, stages)[0];
}

}  // namespace tilery::ops
