// Quantisation, and products of quantised tensors. Those of integers are exact, in int32.
#include <algorithm>

#include "expr/printer.h"
#include "onnx/converters.h"
#include "onnx/tensor_reader.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/quantize.h"
#include "ops/reduce.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using graph::scalar;

bool is_single(const Value& parameter) { return parameter.rank() == 0 || parameter.shape() == Shape{1}; }

// A scale or zero point for the whole of `x`, or for each position along an axis, ready to broadcast.
Value spread_along_axis(Builder& g, const Value& parameter, const Value& x, int64_t axis) {
  if (!parameter.defined()) return {};
  if (is_single(parameter)) return ops::reshape(g, parameter, {});
  Shape shape(x.shape().begin() + to_axis(axis, x.rank()), x.shape().end());
  std::fill(shape.begin() + 1, shape.end(), 1);
  g.require(parameter.rank() == 1 ? equal(parameter.shape()[0], shape[0]) : expr::boolean(false),
            fmt::format("a scale or zero point of shape {} does not suit axis {} of {}",
                        expr::to_string(parameter.shape()), axis, expr::to_string(x.shape())));
  return ops::reshape(g, parameter, shape);
}

// A scale or zero point of QuantizeLinear or DequantizeLinear.
Value linear_parameter(Builder& g, NodeReader& node, const Value& parameter) {
  Value x = node.input(0);
  int64_t axis = node.integer("axis", 1);
  int64_t block = node.integer("block_size", 0);
  if (block == 0 || !parameter.defined() || is_single(parameter))
    return spread_along_axis(g, parameter, x, axis);

  std::string mismatch = fmt::format("a scale or zero point of shape {} does not suit blocks of {}",
                                     expr::to_string(parameter.shape()), expr::to_string(x.shape()));
  if (parameter.rank() != x.rank()) throw invalid_model("{}", mismatch);
  int blocked = to_axis(axis, x.rank());
  Value repeated = ops::repeat_blocks(g, parameter, blocked, block, x.shape()[blocked]);
  for (int k = 0; k < x.rank(); ++k) g.require(equal(repeated.shape()[k], x.shape()[k]), mismatch);
  return ops::reshape(g, repeated, x.shape());
}

DType type_attribute(NodeReader& node, std::string_view name, DType otherwise) {
  int64_t number = node.integer(name, 0);
  return number == 0 ? otherwise : dtype_from_onnx(number);
}

Values quantize_linear(Builder& g, NodeReader& node) {
  Value scale = linear_parameter(g, node, node.input(1));
  Value zero_point = linear_parameter(g, node, node.optional_input(2));
  DType precision = ops::arithmetic_type(type_attribute(node, "precision", scale.dtype()));
  if (!is_float(precision)) precision = DType::Float64;

  DType to = type_attribute(node, "output_dtype", zero_point.defined() ? zero_point.dtype() : DType::UInt8);
  return {ops::quantize(g, ops::cast(g, node.input(0), precision), ops::cast(g, scale, precision), zero_point,
                        to, {.saturates = node.flag("saturate", true)})};
}

Values dequantize_linear(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  if (!is_integer(x.dtype()) && !is_storage_only(x.dtype()))
    throw invalid_model("cannot take inputs of type {}", name_of(x.dtype()));
  Value scale = linear_parameter(g, node, node.input(1));
  return {ops::dequantize(g, x, scale, linear_parameter(g, node, node.optional_input(2)),
                          type_attribute(node, "output_dtype", scale.dtype()))};
}

Values dynamic_quantize_linear(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  if (x.dtype() != DType::Float32) throw invalid_model("cannot take inputs of type {}", name_of(x.dtype()));
  Value zero = scalar(x.dtype(), 0);
  auto extreme = [&](ops::Reduce::Kind kind) {
    return ops::reshape(g, ops::reduce(g, kind, x, ops::axis_range(0, x.rank())), {});
  };
  Value least = g.add(ops::kMin, {extreme(ops::Reduce::Kind::Min), zero});
  Value range = g.add(ops::kSub, {g.add(ops::kMax, {extreme(ops::Reduce::Kind::Max), zero}), least});
  // The formula divides by 0 when x is all zeros.
  Value scale = g.add(ops::Where{}, {g.add(ops::kEqual, {range, zero}), scalar(x.dtype(), 1),
                                     g.add(ops::kDiv, {range, scalar(x.dtype(), UINT8_MAX)})});
  Value zero_point = ops::quantize(g, g.add(ops::kNeg, {least}), scale, {}, DType::UInt8);
  return {ops::quantize(g, x, scale, zero_point, DType::UInt8), scale, zero_point};
}

// A factor of a product, less its zero point.
Value factor(Builder& g, const Value& x, const Value& zero_point) {
  if (size_in_bytes(x.dtype()) != 1 || x.dtype() == DType::Bool)
    throw invalid_model("cannot take inputs of type {}", name_of(x.dtype()));
  return ops::centered(g, x, zero_point,
                       is_float(ops::arithmetic_type(x.dtype())) ? DType::Float32 : DType::Int32);
}

// Input `i`, a parameter of the rows (-2) or of the columns (-1) of a matrix.
Value matrix_parameter(Builder& g, NodeReader& node, size_t i, const Value& matrix, int axis) {
  Value parameter = node.optional_input(i);
  if (!parameter.defined() || is_single(parameter)) return spread_along_axis(g, parameter, matrix, axis);
  if (matrix.rank() < 2) throw invalid_model("a vector can have only one scale and zero point");
  if (parameter.rank() == 1) return spread_along_axis(g, parameter, matrix, axis);
  int depth = axis == -1 ? parameter.rank() - 2 : parameter.rank() - 1;
  g.require(equal(parameter.shape()[depth], 1), "a scale or zero point varies along the axis that is summed");
  return parameter;
}

// From sums in units of `unit`, given the output's scale and zero point in inputs 6 and 7.
Value requantize(Builder& g, NodeReader& node, const Value& sums, const Value& unit) {
  Value scale = ops::cast(g, ops::reshape(g, node.input(6), {}), DType::Float32);
  Value zero_point = ops::reshape(g, node.input(7), {});
  Value steps = g.add(ops::kMul, {ops::cast(g, sums, DType::Float32), g.add(ops::kDiv, {unit, scale})});
  return ops::quantize(g, ops::reshape(g, steps, sums.shape()), scalar(DType::Float32, 1), zero_point,
                       zero_point.dtype());
}

Value product_of_scales(Builder& g, const Value& a, const Value& b) {
  if (!a.defined() || !b.defined()) throw invalid_model("a scale is missing");
  return g.add(ops::kMul, {ops::cast(g, a, DType::Float32), ops::cast(g, b, DType::Float32)});
}

// Whether a QLinear node can be spelled with Dequantize and Quantize, for use_integers to find: its factors
// are integers, and its scales and zero points are known, and differ only by the channel of the result.
bool has_known_grids(NodeReader& node) {
  const auto is_grid = [&](size_t values, size_t scale, bool may_vary) {
    const Values parameters{node.input(scale), node.input(scale + 1)};
    return (node.input(values).dtype() == DType::Int8 || node.input(values).dtype() == DType::UInt8) &&
           parameters[0].dtype() == DType::Float32 && std::ranges::all_of(parameters, [&](const Value& p) {
             return p.storage() && (is_single(p) || (may_vary && p.rank() == 1));
           });
  };
  return node.input(3).rank() > 1 && is_grid(0, 1, false) && is_grid(3, 4, true) && is_grid(7, 6, false);
}

// Input `i`, whose scale and zero point follow it.
Value real_factor(Builder& g, NodeReader& node, size_t i, int64_t axis) {
  const Value x = node.input(i);
  return ops::dequantize(g, x, spread_along_axis(g, node.input(i + 1), x, axis),
                         spread_along_axis(g, node.input(i + 2), x, axis), DType::Float32);
}

Value quantized_result(Builder& g, NodeReader& node, const Value& real) {
  return ops::quantize(g, real, ops::reshape(g, node.input(6), {}), ops::reshape(g, node.input(7), {}),
                       node.input(7).dtype());
}

Values matmul_integer(Builder& g, NodeReader& node) {
  Value a = node.input(0);
  Value b = node.input(1);
  return {ops::matmul(g, factor(g, a, matrix_parameter(g, node, 2, a, -2)),
                      factor(g, b, matrix_parameter(g, node, 3, b, -1)))};
}

Values qlinear_matmul(Builder& g, NodeReader& node) {
  if (has_known_grids(node))
    return {
        quantized_result(g, node, ops::matmul(g, real_factor(g, node, 0, 0), real_factor(g, node, 3, -1)))};
  Value a = node.input(0);
  Value b = node.input(3);
  Value sums = ops::matmul(g, factor(g, a, matrix_parameter(g, node, 2, a, -2)),
                           factor(g, b, matrix_parameter(g, node, 5, b, -1)));
  Value unit = product_of_scales(g, matrix_parameter(g, node, 1, a, -2), matrix_parameter(g, node, 4, b, -1));
  // A vector as the second factor leaves no axis of columns.
  if (b.rank() == 1 && unit.rank() > 0) unit = ops::squeeze(g, unit, {unit.rank() - 1});
  return {requantize(g, node, sums, unit)};
}

// Padding comes after centring, so it stands for the zero point.
Values centered_for_conv(Builder& g, const Value& x, const Value& x_zero, const Value& w,
                         const Value& w_zero) {
  return {factor(g, x, x_zero.defined() ? ops::reshape(g, x_zero, {}) : x_zero),
          factor(g, w, spread_along_axis(g, w_zero, w, 0))};
}

Values conv_integer(Builder& g, NodeReader& node) {
  return {convolve(
      g, node,
      centered_for_conv(g, node.input(0), node.optional_input(2), node.input(1), node.optional_input(3)))};
}

Values qlinear_conv(Builder& g, NodeReader& node) {
  if (has_known_grids(node) &&
      (!node.has_input(8) || (node.input(8).storage() && node.input(8).dtype() == DType::Int32))) {
    Values real{real_factor(g, node, 0, 0), real_factor(g, node, 3, 0)};
    if (node.has_input(8)) {
      const Value unit = product_of_scales(g, ops::reshape(g, node.input(1), {}),
                                           spread_along_axis(g, node.input(4), node.input(8), 0));
      real.push_back(ops::dequantize(g, node.input(8), unit, {}, DType::Float32));
    }
    return {quantized_result(g, node, convolve(g, node, real))};
  }
  Values inputs = centered_for_conv(g, node.input(0), node.input(2), node.input(3), node.input(5));
  if (node.has_input(8)) inputs.push_back(node.input(8));
  Value sums = convolve(g, node, inputs);
  return {requantize(g, node, sums,
                     product_of_scales(g, ops::reshape(g, node.input(1), {}),
                                       spread_along_axis(g, node.input(4), sums, 1)))};
}

// `packed` as a matrix of unsigned numbers of `bits` each.
Value unpacked(Builder& g, const Value& packed, int64_t bits, const Shape& shape) {
  if (packed.dtype() != DType::UInt8)
    throw invalid_model("packed data must be uint8, not {}", name_of(packed.dtype()));
  if (bits == 8) return ops::reshape(g, packed, shape);
  return g.add(ops::Unpack{{bits == 4 ? DType::UInt4 : DType::UInt2, shape}},
               {ops::reshape(g, packed, {expr::element_count(packed.shape())})});
}

Values matmul_n_bits(Builder& g, NodeReader& node) {
  node.ignore("accuracy_level");  // the least precision that would do
  int64_t bits = node.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw unsupported("weights of {} bits are not supported", bits);
  int64_t depth = node.integer("K");
  int64_t columns = node.integer("N");
  int64_t block = node.integer("block_size");
  if (block < 1 || block % 8 != 0) throw invalid_model("a block cannot have {} elements", block);
  graph::check_limits({columns, depth});
  graph::check_limits({block});
  int64_t blocks = (depth + block - 1) / block;

  Value a = node.input(0);
  DType working = ops::working_type(a.dtype());
  auto for_each_weight = [&](const Value& of_blocks) {
    Value wide = ops::cast(g, ops::slice(g, of_blocks, ops::Slice::whole({columns, blocks})), working);
    if (!node.has_input(4)) return ops::repeat_blocks(g, wide, 1, block, depth);
    return g.add(ops::Gather{1}, {wide, ops::reshape(g, node.input(4), {depth})});
  };
  Value zero_point = scalar(working, 1 << (bits - 1));
  if (node.has_input(3) && node.input(3).dtype() == DType::UInt8) {
    // Each column's zero points start at a new byte.
    zero_point =
        for_each_weight(unpacked(g, node.input(3), bits, {columns, (blocks * bits + 7) / 8 * 8 / bits}));
  } else if (node.has_input(3)) {
    zero_point = for_each_weight(ops::reshape(g, node.input(3), {columns, blocks}));
  }
  Value steps = ops::slice(g, unpacked(g, node.input(1), bits, {columns, blocks * block}),
                           ops::Slice::whole({columns, depth}));
  Value scale = for_each_weight(ops::reshape(g, node.input(2), {columns, blocks}));
  Value weights = ops::dequantize(g, ops::cast(g, steps, working), scale, zero_point, working);

  Value y = ops::matmul(g, ops::cast(g, a, working), ops::transpose(g, weights, {1, 0}));
  if (node.has_input(5))
    y = g.add(ops::kAdd, {y, ops::cast(g, ops::reshape(g, node.input(5), {columns}), working)});
  return {ops::cast(g, y, a.dtype())};
}

}  // namespace

ConverterTable quantized_converters() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", dynamic_quantize_linear},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"QuantizeLinear", quantize_linear},
      {"com.microsoft::MatMulNBits", matmul_n_bits},
  };
}

}  // namespace tilery::onnx
