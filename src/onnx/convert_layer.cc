// Matrix products, convolutions and pools.
#include <cmath>

#include "expr/printer.h"
#include "onnx/converters.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/matmul.h"
#include "ops/pool.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;

Values matmul(Builder& g, NodeReader& node) { return {ops::matmul(g, node.input(0), node.input(1))}; }

Values gemm(Builder& g, NodeReader& node) {
  Values inputs{node.input(0), node.input(1)};
  if (node.has_input(2)) inputs.push_back(node.input(2));
  DType dtype = ops::expect_same_dtype(types_of(inputs), ops::Domain::Number);

  auto widened = [&](const Value& x) { return ops::cast(g, x, ops::working_type(dtype)); };
  auto matrix = [&](const Value& x, std::string_view transposed) {
    if (x.rank() != 2)
      throw invalid_model("the shape {} is not that of a matrix", expr::to_string(x.shape()));
    return widened(node.flag(transposed) ? ops::transpose(g, x, {1, 0}) : x);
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
    y = ops::reshape(g, g.add(ops::kAdd, {y, scaled(widened(inputs[2]), "beta")}), y.shape());
  }
  return {ops::cast(g, y, dtype)};
}

std::vector<int64_t> list_of(NodeReader& node, std::string_view name, size_t length, int64_t otherwise) {
  std::vector<int64_t> list = node.has(name) ? node.integers(name) : std::vector<int64_t>(length, otherwise);
  if (list.size() != length)
    throw invalid_model("'{}' has {} elements, but must have {}", name, list.size(), length);
  return list;
}

ops::Window read_window(NodeReader& node, const Value& x, const std::vector<int64_t>& sizes) {
  size_t rank = sizes.size();
  if (x.shape().size() != rank + 2) {
    throw invalid_model("a window of {} axes cannot slide over the shape {}", rank,
                        expr::to_string(x.shape()));
  }
  std::vector<int64_t> strides = list_of(node, "strides", rank, 1);
  std::vector<int64_t> dilations = list_of(node, "dilations", rank, 1);
  std::vector<int64_t> pads = list_of(node, "pads", 2 * rank, 0);
  std::string_view auto_pad = node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (auto_pad != "NOTSET" && pads != std::vector<int64_t>(2 * rank, 0))
    throw invalid_model("it has both 'pads' and 'auto_pad'");

  ops::Window window;
  for (size_t i = 0; i < rank; ++i) {
    ops::Slide slide{sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]};
    if (auto_pad.starts_with("SAME"))
      slide = ops::with_same_padding(slide, x.shape()[2 + i], auto_pad == "SAME_LOWER");
    window.slides.push_back(slide);
  }
  return window;
}

Values conv(Builder& g, NodeReader& node) {
  Values inputs{node.input(0), node.input(1)};
  if (node.has_input(2)) inputs.push_back(node.input(2));
  return {convolve(g, node, inputs)};
}

ops::Window read_pool_window(NodeReader& node) {
  ops::Window window = read_window(node, node.input(0), node.integers("kernel_shape"));
  // With auto_pad, the specification's sizes are the same in both modes.
  window.ceil_mode = node.flag("ceil_mode") &&
                     node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}) == "NOTSET";
  return window;
}

Values max_pool(Builder& g, NodeReader& node) {
  node.ignore("storage_order");  // of the second output, which is refused
  return {g.add(ops::MaxPool{read_pool_window(node)}, {node.input(0)})};
}

Values average_pool(Builder& g, NodeReader& node) {
  return {g.add(ops::AveragePool{read_pool_window(node), node.flag("count_include_pad")}, {node.input(0)})};
}

}  // namespace

Value convolve(Builder& g, NodeReader& node, const Values& inputs) {
  const Shape& weights = inputs[1].shape();
  if (weights.size() < 3) throw invalid_model("weights of shape {} have no window", expr::to_string(weights));
  std::vector<int64_t> sizes = node.has("kernel_shape")
                                   ? node.integers("kernel_shape")
                                   : to_integers({weights.begin() + 2, weights.end()}, "the window's size");
  return g.add(ops::Conv{read_window(node, inputs[0], sizes), node.integer("group", 1)}, inputs);
}

ConverterTable layer_converters() {
  return {
      {"AveragePool", average_pool}, {"Conv", conv}, {"Gemm", gemm}, {"MatMul", matmul},
      {"MaxPool", max_pool},
  };
}

}  // namespace tilery::onnx
