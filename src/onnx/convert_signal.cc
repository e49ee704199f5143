// Fourier transforms, and the windows and filters that go with them.
#include <numbers>

#include "onnx/converters.h"
#include "onnx/operands.h"
#include "onnx/tensor_reader.h"
#include "ops/computation.h"
#include "ops/elementwise.h"
#include "ops/formula.h"
#include "ops/fourier.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using ops::Buffers;
using ops::Indices;
using ops::like;

using ops::in_float64;

Expr input_length(Builder& g, NodeReader& node, size_t i) {
  Expr length = input_size(g, node, i);
  g.require(ops::is_within(length, INT32_MAX), fmt::format("input {} is out of range", i));
  return length;
}

Value with_output_type(Builder& g, NodeReader& node, const Value& x) {
  return ops::cast(g, x, dtype_from_onnx(node.integer("output_datatype", 1)));
}

Values dft(Builder& g, NodeReader& node) {
  Value x = node.input(0);
  ops::expect_least_rank(x, 2, "the input");
  ops::Fourier how{node.flag("inverse"), node.flag("onesided")};
  Expr given = node.opset() < 20 ? node.integer("axis", 1) : node.has_input(2) ? input_size(g, node, 2) : -2;
  Expr chosen = AxisList(g, {given}, x.rank())[0];
  g.require(less(chosen, x.rank() - 1),
            "the last axis holds the parts of a number, and cannot be transformed");
  auto transform = [&](const Value& signals, int axis) {
    const Expr& extent = signals.shape()[axis];
    Expr length = node.has_input(1)             ? input_length(g, node, 1)
                  : how.inverse && how.onesided ? 2 * (extent - 1)
                                                : extent;
    return ops::fourier_transform(g, signals, axis, length, how);
  };
  return {along_axis(g, x, chosen, transform, /*kept=*/1)};
}

Values stft(Builder& g, NodeReader& node) {
  Values inputs{node.input(0)};
  ops::expect_rank(inputs[0], 3, "the signal");
  const Shape signal = inputs[0].shape();
  Expr step = input_length(g, node, 1);
  Expr length = node.has_input(3) ? input_length(g, node, 3) : signal[1];
  if (node.has_input(2)) {
    const Value& window = inputs.emplace_back(node.input(2));
    ops::expect_rank(window, 1, "the window");
    if (node.has_input(3)) ops::require_shape(g, window, {length}, "the window");
    length = window.shape()[0];
  }
  DType dtype = ops::expect_same_dtype(inputs, ops::Domain::Float);
  g.require(less(0, step), "the step must be positive");
  g.require(less_equal(length, signal[1]), "a frame is longer than the signal");

  Shape shape{signal[0], floor_div(signal[1] - length, maximum(step, 1)) + 1, length, signal[2]};
  Value frames = ops::tabulate(g, "frames", inputs, {ops::working_type(dtype), shape},
                               [step](Buffers in, const Indices& at) {
                                 Expr sample = ops::widened(in[0]({at[0], at[1] * step + at[2], at[3]}));
                                 return in.size() == 2 ? sample * ops::widened(in[1]({at[2]})) : sample;
                               });
  return {ops::cast(
      g, ops::fourier_transform(g, frames, 2, length, {.onesided = node.flag("onesided", true)}), dtype)};
}

// a - b cos(t) + c cos(2t), where t goes once around the circle.
Converter cosine_window(double a, double b, double c) {
  return [=](Builder& g, NodeReader& node) -> Values {
    Expr length = input_length(g, node, 0);
    Expr period = node.flag("periodic", true) ? length : length - 1;
    Value window =
        ops::tabulate(g, "window", {}, {DType::Float64, {length}}, [=](Buffers, const Indices& at) {
          Expr t = in_float64(at[0]) * expr::real(DType::Float64, 2 * std::numbers::pi) / in_float64(period);
          return like(t, a) - like(t, b) * ops::cos(t) + like(t, c) * ops::cos(2 * t);
        });
    return {with_output_type(g, node, window)};
  };
}

Values mel_weight_matrix(Builder& g, NodeReader& node) {
  Expr bands = input_length(g, node, 0);
  Expr length = input_length(g, node, 1);
  Expr rate = input_length(g, node, 2);
  g.require(less(0, rate), "the sample rate must be positive");
  // The corners of the triangles are equally far apart in mels, and so in log(1 + hertz / 700).
  Value corners = ops::tabulate(
      g, "corners", {input_scalar(g, node, 3), input_scalar(g, node, 4)}, {DType::Float64, {bands + 2}},
      [=](Buffers in, const Indices& at) {
        Expr low = ops::log(1 + in_float64(in[0]({})) / 700);
        Expr high = ops::log(1 + in_float64(in[1]({})) / 700);
        Expr hertz = 700 * (ops::exp(low + (high - low) * in_float64(at[0]) / in_float64(bands + 2)) - 1);
        return ops::floor(in_float64(length + 1) * hertz / in_float64(rate));
      });
  Value weights =
      ops::tabulate(g, "mel_weights", {corners}, {DType::Float64, {floor_div(length, 2) + 1, bands}},
                    [](Buffers in, const Indices& at) {
                      Expr bin = in_float64(at[0]);
                      Expr peak = in[0]({at[1] + 1});
                      Expr foot = select(less(bin, peak), in[0]({at[1]}), in[0]({at[1] + 2}));
                      Expr slope = select(equal(foot, peak), 0, (bin - foot) / (peak - foot));
                      return select(equal(bin, peak), 1, maximum(slope, 0));
                    });
  return {with_output_type(g, node, weights)};
}

}  // namespace

ConverterTable signal_converters() {
  return {
      {"BlackmanWindow", cosine_window(0.42, 0.5, 0.08)},
      {"DFT", dft},
      {"HammingWindow", cosine_window(25.0 / 46, 21.0 / 46, 0)},
      {"HannWindow", cosine_window(0.5, 0.5, 0)},
      {"MelWeightMatrix", mel_weight_matrix},
      {"STFT", stft},
  };
}

}  // namespace tilery::onnx
