#include "ops/sample.h"

#include "ops/computation.h"
#include "ops/formula.h"
#include "ops/stages.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::ops {
namespace {

Expr reflected(const Expr& index, const Expr& extent, bool align_corners) {
  Expr period = maximum(2 * (align_corners ? extent - 1 : extent), 1);
  Expr phase = floor_mod(index, period);
  return minimum(phase, period - phase - (align_corners ? 0 : 1));
}

int taps_along_axis(Interpolation interpolation) {
  return interpolation == Interpolation::Nearest ? 1 : 2 * radius_of(interpolation);
}

// One of the pixels that make up the value at a point.
struct Tap {
  Expr pixel;  // int64: its flat position in a plane, or -1 if it is a zero outside
  Expr weight;
};

Tap tap_at(const Shape& extents, const std::vector<Expr>& point, const Indices& tap, const GridSample& how) {
  Indices pixel;
  Expr weight = like(point[0], 1);
  Expr is_inside = expr::boolean(true);
  for (size_t i = 0; i < point.size(); ++i) {
    const Expr& extent = extents[i];
    Expr index = clamped_index(expr::apply(expr::Op::Round, {point[i]}));
    if (how.interpolation != Interpolation::Nearest) {
      Expr step = tap[i] + 1 - radius_of(how.interpolation);
      index = clamped_index(floor(point[i])) + step;
      weight = weight * interpolation_weight(how.interpolation,
                                             point[i] - floor(point[i]) - cast(weight.dtype(), step));
    }
    switch (how.outside) {
      case GridSample::Outside::Zeros: is_inside = is_inside & is_within(index, extent); [[fallthrough]];
      case GridSample::Outside::Border: index = clamp(index, 0, extent - 1); break;
      case GridSample::Outside::Reflection: index = reflected(index, extent, how.align_corners); break;
    }
    pixel.push_back(index);
  }
  return {cast(DType::Int64, select(is_inside, expr::flatten_index(pixel, extents), -1)), weight};
}

// From an image as [batch, channels, pixels].
Expr pixel_or_zero(const Buffer& planes, const Indices& at, const Expr& pixel) {
  return if_then_else(less_equal(0, pixel), planes({at[0], at[1], cast(DType::Index, pixel)}), 0);
}

Value as_planes(graph::Builder& g, const Value& image) {
  return reshape(g, image,
                 {image.shape()[0], image.shape()[1], expr::element_count(after(image.shape(), 2))});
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
  Shape extents = after(image.shape(), 2);
  for (const Expr& extent : extents) g.require(less(0, extent), "the image is empty");

  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    // All channels share these tables, of [batch, taps..., result's spatial...].
    Shape taps(rank, taps_along_axis(how.interpolation));
    auto tap = [&](const Indices& at) {
      std::vector<Expr> point;
      for (size_t i = 0; i < rank; ++i) {
        Expr shifted = cast(working, in[1](joined({{at[0]}, after(at, 1 + rank), {rank - 1 - i}}))) + 1;
        Expr length = cast(working, extents[i]);
        point.push_back(how.align_corners ? shifted / 2 * (length - 1) : (shifted * length - 1) / 2);
      }
      return tap_at(extents, point, after(at, 1), how);
    };
    Shape table = joined({{results[0].shape[0]}, taps, sizes});
    Buffer pixels = b.compute("pixels", table, [&](const Indices& at) { return tap(at).pixel; });
    auto entry = [](const Indices& at, const Indices& which) {
      return joined({{at[0]}, which, after(at, 2)});
    };
    if (!blends) {
      return std::vector{b.compute("grid_sample", results[0].shape, [&](const Indices& at) {
        return pixel_or_zero(in[0], at, pixels(entry(at, Indices(rank, 0))));
      })};
    }
    Buffer weights = b.compute("weights", table, [&](const Indices& at) { return tap(at).weight; });
    Buffer sums = b.reduce("grid_sample", results[0].shape, loop::Combiner::Sum, taps,
                           [&](const Indices& at, const Indices& which) {
                             return cast(working, pixel_or_zero(in[0], at, pixels(entry(at, which)))) *
                                    weights(entry(at, which));
                           });
    return std::vector{converted(b, sums, dtype)};
  };
  return compute(g, "grid_sample", {as_planes(g, image), grid},
                 {{dtype, joined({first_of(image.shape(), 2), sizes})}}, stages)[0];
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
  Shape extents = after(image.shape(), 2);
  for (const Expr& extent : extents) g.require(less(0, extent), "the image is empty");
  inputs[0] = as_planes(g, image);

  auto stages = [=](loop::Builder& b, Buffers in, Types results) {
    auto term = [&](const Indices& at, const Indices& corner) {
      Indices place = after(at, 3);
      Expr tap = floor_div(at[1], floor_div(in[0].shape()[1], groups)) * taps + at[2];
      std::vector<Expr> point = window.position(place, expr::unflatten_index(at[2], window.sizes()));
      for (size_t i = 0; i < rank; ++i) {
        point[i] = cast(working, point[i] - window.slides[i].pad_before) +
                   widened(in[1](joined({{at[0], tap * rank + i}, place})));
      }
      Tap bilinear = tap_at(extents, point, corner, {});
      Expr pixel = widened(pixel_or_zero(in[0], at, bilinear.pixel)) * bilinear.weight;
      if (in.size() < 3) return pixel;
      return pixel * widened(in[2](joined({{at[0], tap}, place})));
    };
    return std::vector{b.reduce("taps", results[0].shape, loop::Combiner::Sum, Shape(rank, 2), term)};
  };
  return compute(g, "deformed_taps", inputs,
                 {{working, joined({first_of(image.shape(), 2), {taps}, windows})}}, stages)[0];
}

}  // namespace tilery::ops
