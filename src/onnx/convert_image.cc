// Operators that resample images, or work on boxes in them.
#include <cmath>

#include "expr/simplify.h"
#include "graph/elements.h"
#include "onnx/converters.h"
#include "onnx/operands.h"
#include "ops/computation.h"
#include "ops/detection.h"
#include "ops/elementwise.h"
#include "ops/formula.h"
#include "ops/sample.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using ops::Buffers;
using ops::Indices;
using ops::Interpolation;
using ops::Resize;

using ops::in_float64;

Value wide_scalar(Builder& g, const Values& inputs, const std::function<Expr(Buffers in)>& formula) {
  return ops::tabulate(g, "scalar", inputs, {DType::Float64, {}},
                       [=](Buffers in, const Indices&) { return formula(in); });
}

Interpolation read_interpolation(NodeReader& node, Interpolation otherwise) {
  if (!node.has("mode")) return otherwise;
  return node.choice<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                             {"linear", Interpolation::Linear},
                                             {"cubic", Interpolation::Cubic},
                                             {"bilinear", Interpolation::Linear},
                                             {"bicubic", Interpolation::Cubic}});
}

// floor(extent × scale), with the product in float32 as in ONNX's shape inference.
Expr scaled_size(Builder& g, const Expr& extent, const Value& scales, size_t i) {
  // A whole number of 256ths, such as 2 or 0.5, scales exactly, and keeps the size a formula.
  constexpr int kDenominator = 256;
  double numerator = scales.storage() ? *graph::element_of(scales, i).as_float() * kDenominator : 0;
  if (numerator >= 1 && numerator <= INT32_MAX && numerator == std::floor(numerator))
    return expr::simplify(floor_div(extent * static_cast<int64_t>(numerator), kDenominator));
  return ops::computed_sizes(g, {scales}, 1, [=](Buffers in, size_t) {
    Expr scale = in[0]({i});
    return checked(less(0, scale), cast(DType::Float32, extent) * scale, "a scale must be positive");
  })[0];
}

std::vector<ops::ResizedAxis> by_scales(Builder& g, const Value& x, const Axes& axes, const Value& scales) {
  if (scales.dtype() != DType::Float32) throw invalid_model("the scales must be float32");
  ops::require_shape(g, scales, {axes.size()}, "the scales");
  std::vector<ops::ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    Expr extent = x.shape()[axes[i]];
    bool stays = scales.storage() && graph::element_of(scales, i).as_float() == 1.0;
    resized.push_back({axes[i], scaled_size(g, extent, scales, i),
                       stays ? Value() : wide_scalar(g, {scales}, [=](Buffers in) {
                         return in_float64(extent) * in_float64(in[0]({i}));
                       })});
  }
  return resized;
}

std::vector<ops::ResizedAxis> by_sizes(Builder& g, const Value& x, const Axes& axes, const Shape& sizes,
                                       std::string_view policy) {
  expect_length("sizes", sizes.size(), axes.size());
  Shape extents = ops::pick(x.shape(), axes);
  Expr common_scale;
  for (size_t i = 0; i < axes.size(); ++i) {
    g.require(less_equal(0, sizes[i]), "a size is negative");
    Expr scale = in_float64(sizes[i]) / in_float64(extents[i]);
    common_scale = i == 0                   ? scale
                   : policy == "not_larger" ? minimum(common_scale, scale)
                                            : maximum(common_scale, scale);
  }
  std::vector<ops::ResizedAxis> resized;
  for (size_t i = 0; i < axes.size(); ++i) {
    Expr exact = policy == "stretch" ? in_float64(sizes[i]) : common_scale * in_float64(extents[i]);
    Expr size = policy == "stretch" ? sizes[i] : ops::computed_sizes(g, {}, 1, [=](Buffers, size_t) {
      return exact + ops::like(exact, 0.5);
    })[0];
    bool stays = exact == in_float64(extents[i]);
    resized.push_back({axes[i], size, stays ? Value() : wide_scalar(g, {}, [=](Buffers) { return exact; })});
  }
  return resized;
}

// Drops the axes that have no exact size because they stay as they are.
Values resize_changed(Builder& g, const Value& x, std::vector<ops::ResizedAxis> axes, const Resize& how) {
  std::erase_if(axes, [](const ops::ResizedAxis& axis) { return !axis.exact_size.defined(); });
  return {ops::resize(g, x, axes, how)};
}

Values upsample(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  Value scales;
  if (node.opset() >= 9) {
    scales = node.input(1);
  } else {
    std::vector<Expr> listed;
    for (float scale : node.opset() >= 7 ? node.reals("scales")
                                         : std::vector<float>{1, 1, node.real("height_scale", 0),
                                                              node.real("width_scale", 0)})
      listed.push_back(expr::real(DType::Float32, scale));
    scales = graph::constant({DType::Float32, {listed.size()}}, listed);
  }
  return resize_changed(g, x, by_scales(g, x, ops::axis_range(0, x.rank()), scales),
                        {read_interpolation(node, Interpolation::Nearest)});
}

Resize read_resize(NodeReader& node) {
  using enum Resize::Coordinates;
  using enum Resize::Rounding;
  return {
      .interpolation = read_interpolation(node, Interpolation::Nearest),
      .coordinates = node.choice<Resize::Coordinates>("coordinate_transformation_mode",
                                                      {{"half_pixel", HalfPixel},
                                                       {"half_pixel_symmetric", HalfPixelSymmetric},
                                                       {"pytorch_half_pixel", PytorchHalfPixel},
                                                       {"align_corners", AlignCorners},
                                                       {"asymmetric", Asymmetric},
                                                       {"tf_half_pixel_for_nn", HalfPixelForNearest},
                                                       {"tf_crop_and_resize", Crop}}),
      .rounding = node.choice<Resize::Rounding>("nearest_mode", {{"round_prefer_floor", HalfDown},
                                                                 {"round_prefer_ceil", HalfUp},
                                                                 {"floor", Floor},
                                                                 {"ceil", Ceil}}),
      .cubic_coefficient = node.real("cubic_coeff_a", -0.75F),
      .antialias = node.flag("antialias"),
      .exclude_outside = node.flag("exclude_outside"),
      .extrapolation = node.real("extrapolation_value", 0),
  };
}

Values resize(Builder& g, NodeReader& node) {
  if (node.opset() < 11) return upsample(g, node);
  Value x = node.input(0);
  Resize how = read_resize(node);
  Axes axes = *AxisList::read(g, node, 0, INT32_MAX, x.rank(), x.rank()).known();
  std::string_view policy = node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  // An empty tensor stands for one that is left out.
  auto has = [&](size_t i) { return node.has_input(i) && node.input(i).shape() != Shape{0}; };
  bool has_region = has(1);
  if (has(2) == has(3)) throw invalid_model("it must have either scales or sizes");
  std::vector<ops::ResizedAxis> resized =
      has(2) ? by_scales(g, x, axes, node.input(2)) : by_sizes(g, x, axes, node.input_sizes(3), policy);

  if (how.coordinates != Resize::Coordinates::Crop) return resize_changed(g, x, resized, how);

  if (!has_region) throw invalid_model("tf_crop_and_resize needs a region");
  ops::require_shape(g, node.input(1), {2 * axes.size()}, "the region");
  for (size_t i = 0; i < axes.size(); ++i) {
    ops::ResizedAxis& axis = resized[i];
    // A crop moves elements even along an axis that keeps its size.
    if (!axis.exact_size.defined()) axis.exact_size = g.elements({DType::Float64, {}}, {axis.size});
    axis.region = ops::tabulate(
        g, "region", {node.input(1)}, {DType::Float64, {2}},
        [i, count = axes.size()](Buffers in, const Indices& at) { return in[0]({at[0] * count + i}); });
  }
  return resize_changed(g, x, resized, how);
}

Values grid_sample(Builder& g, NodeReader& node) {
  using enum ops::GridSample::Outside;
  ops::GridSample how{read_interpolation(node, Interpolation::Linear),
                      node.choice<ops::GridSample::Outside>(
                          "padding_mode", {{"zeros", Zeros}, {"border", Border}, {"reflection", Reflection}}),
                      node.flag("align_corners")};
  return {ops::grid_sample(g, node.input(0), node.input(1), how)};
}

Values affine_grid(Builder& g, NodeReader& node) {
  Shape image = node.input_sizes(1);
  if (image.size() != 4 && image.size() != 5) throw invalid_model("the size must have 4 or 5 elements");
  Value grid = ops::affine_grid(g, node.input(0), ops::after(image, 2), node.flag("align_corners"));
  g.require(equal(grid.shape()[0], image[0]), "theta and the size disagree on the batch");
  return {grid};
}

Values roi_align(Builder& g, NodeReader& node) {
  ops::RoiAlign how{
      .bins = {node.integer("output_height", 1), node.integer("output_width", 1)},
      .scale = node.real("spatial_scale", 1),
      .samples = node.integer("sampling_ratio", 0),
      .half_pixel = node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                                      {"half_pixel", "output_half_pixel"}) == "half_pixel",
      .takes_max = node.choice("mode", {"avg", "max"}) == "max",
  };
  return {ops::roi_align(g, node.input(0), node.input(1), node.input(2), how)};
}

Values max_roi_pool(Builder& g, NodeReader& node) {
  std::vector<int64_t> bins = list_of(node, "pooled_shape", 2, 0);
  return {
      ops::max_roi_pool(g, node.input(0), node.input(1), {bins[0], bins[1]}, node.real("spatial_scale", 1))};
}

Values non_max_suppression(Builder& g, NodeReader& node) {
  ops::Suppression how{
      .most_per_class = node.has_input(2) ? input_size(g, node, 2) : 0,
      .overlap_limit = node.has_input(3) ? input_scalar(g, node, 3) : graph::scalar(DType::Float32, 0),
      .least_score = node.has_input(4) ? input_scalar(g, node, 4) : Value(),
      .boxes_are_centered = node.flag("center_point_box"),
  };
  return {ops::non_max_suppression(g, node.input(0), node.input(1), how)};
}

}  // namespace

ConverterTable image_converters() {
  return {
      {"AffineGrid", affine_grid},  {"GridSample", grid_sample},
      {"MaxRoiPool", max_roi_pool}, {"NonMaxSuppression", non_max_suppression},
      {"Resize", resize},           {"RoiAlign", roi_align},
      {"Upsample", upsample},
  };
}

}  // namespace tilery::onnx
