// Matrix products and convolutions.
#include <cmath>

#include "expr/printer.h"
#include "onnx/converters.h"
#include "onnx/operands.h"
#include "ops/computation.h"
#include "ops/conv.h"
#include "ops/conv_transpose.h"
#include "ops/determinant.h"
#include "ops/einsum.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/sample.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;

Values matmul(Builder& g, NodeReader& node) { return {ops::matmul(g, node.input(0), node.input(1))}; }

Values einsum(Builder& g, NodeReader& node) {
  return {ops::einsum(g, node.text("equation"), node.all_inputs())};
}

Values determinant(Builder& g, NodeReader& node) { return {ops::determinant(g, node.input(0))}; }

Values gemm(Builder& g, NodeReader& node) {
  if (node.opset() < 7) node.ignore("broadcast");  // it only permits what later opsets always do
  Values inputs{node.input(0), node.input(1)};
  if (node.has_input(2)) inputs.push_back(node.input(2));
  DType dtype = ops::expect_same_dtype(types_of(inputs), ops::Domain::Number);

  auto matrix = [&](const Value& x, std::string_view transposed) {
    if (x.rank() != 2)
      throw invalid_model("the shape {} is not that of a matrix", expr::to_string(x.shape()));
    return widened(g, node.flag(transposed) ? ops::transpose(g, x, {1, 0}) : x);
  };
  auto scaled = [&](const Value& x, std::string_view name) {
    float factor = node.real(name, 1);
    if (is_integer(dtype) && factor != std::trunc(factor))
      throw unsupported("'{}' must be whole for integer inputs", name);
    return factor == 1 ? x : g.add(ops::kMul, {x, graph::scalar(x.dtype(), factor)});
  };

  Value y = scaled(g.add(ops::MatMul{}, {matrix(inputs[0], "transA"), matrix(inputs[1], "transB")}), "alpha");
  // As in BLAS, a beta of 0 means that C is not read.
  if (node.real("beta", 1) != 0 && inputs.size() == 3) {
    if (inputs[2].rank() > 2)
      throw invalid_model("C has shape {}, which is more than a matrix", expr::to_string(inputs[2].shape()));
    y = ops::reshape(g, g.add(ops::kAdd, {y, scaled(widened(g, inputs[2]), "beta")}), y.shape());
  }
  return {ops::cast(g, y, dtype)};
}

ops::Window read_kernel_window(NodeReader& node, const Value& x, const Value& kernel) {
  const Shape& weights = kernel.shape();
  if (weights.size() < 3) throw invalid_model("weights of shape {} have no window", expr::to_string(weights));
  return read_window(node, x.shape(),
                     node.has("kernel_shape") ? node.integers("kernel_shape")
                                              : to_integers(ops::after(weights, 2), "the window's size"));
}

Values conv(Builder& g, NodeReader& node) {
  Values inputs{node.input(0), node.input(1)};
  if (node.has_input(2)) inputs.push_back(node.input(2));
  return {convolve(g, node, inputs)};
}

// Adds the optional bias to sums in the working type, and returns to the type of the node's input.
Value finished(Builder& g, NodeReader& node, Value sums, size_t bias_input) {
  if (node.has_input(bias_input)) {
    Value bias = node.input(bias_input);
    ops::expect_same_dtype({node.input(0), bias}, ops::Domain::Float);
    ops::require_shape(g, bias, {sums.shape()[1]}, "the bias");
    bias = ops::unsqueeze(g, ops::cast(g, bias, sums.dtype()), ops::axis_range(1, sums.rank() - 1));
    sums = g.add(ops::kAdd, {sums, bias});
  }
  return ops::cast(g, sums, node.input(0).dtype());
}

Values conv_transpose(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  ops::Window window = read_kernel_window(node, x, node.input(1));
  size_t rank = window.slides.size();
  std::string_view auto_pad = read_auto_pad(node);
  std::vector<int64_t> extras = list_of(node, "output_padding", rank, 0);
  std::optional<Shape> asked = node.sizes_from("output_shape", 0, INT32_MAX);
  if (asked && asked->size() == rank + 2) asked = ops::after(*asked, 2);
  if (asked) expect_length("output_shape", asked->size(), rank);
  graph::check_limits(ops::joined({asked.value_or(Shape()), Shape(extras.begin(), extras.end())}));

  Shape image;
  for (size_t i = 0; i < rank; ++i) {
    ops::Slide& slide = window.slides[i];
    const Expr& extent = x.shape()[2 + i];
    Expr whole = (extent - 1) * slide.stride + slide.reach() + extras[i];
    if (!asked && !auto_pad.starts_with("SAME")) {
      image.push_back(whole - slide.pad_before - slide.pad_after);
      continue;
    }
    image.push_back(asked ? (*asked)[i] : extent * slide.stride);
    // The specification would shift the image to the middle, and frameworks leave it at the start.
    if (auto_pad.starts_with("SAME"))
      g.require(
          less_equal(image[i], whole + 1),
          "SAME padding would be below -1, on which implementations differ; give pads and output_padding");
    slide.pad_before = floor_div(maximum(whole - image[i], 0) + (auto_pad == "SAME_UPPER" ? 0 : 1), 2);
  }
  return {finished(g, node, ops::conv_transpose(g, x, node.input(1), window, node.integer("group", 1), image),
                   2)};
}

// Once the taps are sampled, it is a convolution whose window runs along them.
Values deform_conv(Builder& g, NodeReader& node) {
  ops::expect_same_dtype({node.input(0), node.input(1)}, ops::Domain::Float);
  ops::Window window = read_kernel_window(node, node.input(0), node.input(1));
  Value taps = ops::deformed_taps(g, node.input(0), node.input(2), node.optional_input(4), window,
                                  node.integer("offset_group", 1));
  Value weights = ops::cast(g, node.input(1), taps.dtype());
  Shape channels = ops::first_of(weights.shape(), 2);
  ops::require_shape(g, weights, ops::joined({channels, window.sizes()}), "the weights");
  ops::Window along_taps{std::vector<ops::Slide>(taps.rank() - 2)};
  along_taps.slides[0].size = *taps.shape()[2].as_integer();
  Value sums = g.add(ops::Conv{along_taps, node.integer("group", 1)},
                     {taps, ops::reshape(g, weights, ops::joined({channels, along_taps.sizes()}))});
  return {finished(g, node, ops::squeeze(g, sums, {2}), 3)};
}

Values col2im(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  ops::expect_same_dtype({x}, ops::Domain::Number);
  ops::expect_rank(x, 3, "the input");
  Shape image = node.input_sizes(1);
  Shape block = node.input_sizes(2);
  expect_length("block_shape", block.size(), image.size());
  std::vector<ops::Slide> slides =
      read_window(node, ops::joined({{1, 1}, image}), std::vector<int64_t>(image.size(), 1)).slides;
  return {ops::fold_blocks(g, x, slides, block, image)};
}

}  // namespace

Value convolve(Builder& g, NodeReader& node, const Values& inputs) {
  return g.add(ops::Conv{read_kernel_window(node, inputs[0], inputs[1]), node.integer("group", 1)}, inputs);
}

ConverterTable layer_converters() {
  return {
      {"Col2Im", col2im},
      {"Conv", conv},
      {"ConvTranspose", conv_transpose},
      {"DeformConv", deform_conv},
      {"Det", determinant},
      {"Einsum", einsum},
      {"Gemm", gemm},
      {"MatMul", matmul},
  };
}

}  // namespace tilery::onnx
