// RNN, GRU and LSTM. The inputs of all time steps go through one matrix product, and only the rest recurs.
#include <algorithm>
#include <array>
#include <cctype>

#include "onnx/converters.h"
#include "onnx/operands.h"
#include "ops/activation.h"
#include "ops/computation.h"
#include "ops/extend.h"
#include "ops/matmul.h"
#include "ops/recurrent.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using ops::Domain;
using ops::Operands;
using ops::Recurrence;
using Cell = Recurrence::Cell;

constexpr ops::Elementwise kAffine{"affine", 3, Domain::Float, [](Operands x) { return x[1] * x[0] + x[2]; }};
constexpr ops::Elementwise kScaledTanh{"scaled_tanh", 3, Domain::Float,
                                       [](Operands x) { return x[1] * ops::tanh(x[2] * x[0]); }};

struct KnownActivation {
  std::string_view name;
  const ops::Elementwise* op;
  std::array<float, 2> usual_parameters;
};

constexpr std::array<KnownActivation, 11> kActivations{{
    {"affine", &kAffine, {1, 0}},
    {"elu", &ops::kElu, {1}},
    {"hardsigmoid", &ops::kHardSigmoid, {0.2F, 0.5F}},
    {"leakyrelu", &ops::kLeakyRelu, {0.01F}},
    {"relu", &ops::kRelu},
    {"scaledtanh", &kScaledTanh, {1, 1}},
    {"sigmoid", &ops::kSigmoid},
    {"softplus", &ops::kSoftplus},
    {"softsign", &ops::kSoftsign},
    {"tanh", &ops::kTanh},
    {"thresholdedrelu", &ops::kThresholdedRelu, {1}},
}};

// Those of every direction. Each takes the next alpha and beta from the node's lists, if it has any use for
// one.
std::vector<Recurrence::Activation> read_activations(NodeReader& node,
                                                     const std::vector<std::string_view>& usual,
                                                     int directions) {
  std::vector<std::string_view> names;
  for (int i = 0; i < directions; ++i) names.insert(names.end(), usual.begin(), usual.end());
  if (node.has("activations")) {
    std::vector<std::string_view> given = node.texts("activations");
    // RNN's own default lists two, even for one direction.
    if (given.size() != 2 * usual.size()) expect_length("activations", given.size(), names.size());
    names.assign(given.begin(), given.begin() + std::ssize(names));
  }
  auto list = [&](std::string_view name) { return node.has(name) ? node.reals(name) : std::vector<float>(); };
  std::array lists{list("activation_alpha"), list("activation_beta")};
  std::array<size_t, 2> taken{};

  std::vector<Recurrence::Activation> activations;
  for (std::string_view name : names) {
    auto known = std::ranges::find_if(kActivations, [&](const KnownActivation& activation) {
      return std::ranges::equal(name, activation.name, {}, [](unsigned char c) { return std::tolower(c); });
    });
    if (known == kActivations.end()) throw invalid_model("there is no activation named '{}'", name);
    std::vector<float> parameters;
    for (size_t i = 0; i + 1 < known->op->arity; ++i)
      parameters.push_back(taken[i] < lists[i].size() ? lists[i][taken[i]++] : known->usual_parameters[i]);
    activations.emplace_back([op = known->op, parameters](const Expr& x) {
      std::vector<Expr> operands{x};
      for (float parameter : parameters) operands.push_back(ops::like(x, parameter));
      return op->element(operands);
    });
  }
  return activations;
}

// Element `index` of the first axis.
Value part(Builder& g, const Value& x, int index) {
  ops::Slice one = ops::Slice::whole(x.shape());
  one.runs[0] = {index, 1};
  return ops::squeeze(g, ops::slice(g, x, one), {0});
}

// The inputs of each direction, time-major and in the working type.
std::vector<ops::RecurrentInputs> read_inputs(Builder& g, NodeReader& node, const Recurrence& how,
                                              int directions) {
  bool is_batch_major = node.flag("layout");
  auto time_major = [&](const Value& x) { return is_batch_major ? ops::transpose(g, x, {1, 0, 2}) : x; };
  ops::expect_rank(node.input(0), 3, "X");
  ops::expect_rank(node.input(2), 3, "R");
  DType working = ops::working_type(node.input(0).dtype());
  Value x = time_major(ops::cast(g, node.input(0), working));
  const Expr& batch = x.shape()[1];
  Expr hidden = node.input(2).shape()[2];
  if (node.has("hidden_size"))
    g.require(equal(hidden, node.integer("hidden_size")), "R does not suit 'hidden_size'");
  Expr rows = hidden * how.gates();

  auto floats = [&](size_t i, std::string_view name, const Shape& shape) {
    ops::expect_same_dtype({node.input(0), node.input(i)}, Domain::Float);
    ops::require_shape(g, node.input(i), shape, name);
    return ops::reshape(g, ops::cast(g, node.input(i), working), shape);
  };
  auto or_zeros = [&](bool is_given, size_t i, std::string_view name, const Shape& shape) {
    return is_given && node.has_input(i) ? floats(i, name, shape)
                                         : ops::expand(g, graph::scalar(working, 0), shape);
  };
  bool is_lstm = how.cell == Cell::Lstm;
  Shape state = is_batch_major ? Shape{batch, directions, hidden} : Shape{directions, batch, hidden};
  Value input_weights = floats(1, "W", {directions, rows, x.shape()[2]});
  Value weights = floats(2, "R", {directions, rows, hidden});
  Value biases = ops::reshape(g, or_zeros(true, 3, "B", {directions, 2 * rows}), {2 * directions, rows});
  Value lengths = node.has_input(4) ? node.input(4)
                                    : ops::expand(g, g.elements({DType::Int64, {}}, {x.shape()[0]}), {batch});
  ops::expect_indices(lengths, "the lengths");
  ops::require_shape(g, lengths, {batch}, "the lengths");
  Value first_hidden = time_major(or_zeros(true, 5, "initial_h", state));
  Value first_cell = time_major(or_zeros(is_lstm, 6, "initial_c", state));
  Value peepholes = is_lstm && node.has_input(7) ? floats(7, "P", {directions, 3 * hidden}) : Value();

  std::vector<ops::RecurrentInputs> inputs;
  for (int i = 0; i < directions; ++i) {
    Value product = ops::matmul(g, x, ops::transpose(g, part(g, input_weights, i), {1, 0}));
    inputs.push_back({g.add(ops::kAdd, {product, part(g, biases, 2 * i)}), part(g, weights, i),
                      part(g, biases, 2 * i + 1), lengths, part(g, first_hidden, i), part(g, first_cell, i),
                      peepholes.defined() ? part(g, peepholes, i) : Value()});
  }
  return inputs;
}

Converter recurrent(Cell cell, std::vector<std::string_view> usual_activations) {
  return [cell, usual = std::move(usual_activations)](Builder& g, NodeReader& node) {
    if (node.opset() < 7) node.ignore("output_sequence");  // it only says whether Y may be left out
    std::string_view direction = node.choice("direction", {"forward", "reverse", "bidirectional"});
    int directions = direction == "bidirectional" ? 2 : 1;
    Recurrence how{.cell = cell,
                   .clip = node.has("clip") ? std::optional(node.real("clip", 0)) : std::nullopt,
                   .linear_before_reset = cell == Cell::Gru && node.flag("linear_before_reset"),
                   .couples_forget_gate = cell == Cell::Lstm && node.flag("input_forget")};
    std::vector<Recurrence::Activation> activations = read_activations(node, usual, directions);
    std::vector<ops::RecurrentInputs> inputs = read_inputs(g, node, how, directions);

    std::vector<Values> runs;
    for (int i = 0; i < directions; ++i) {
      how.reverse = i == 1 || direction == "reverse";
      how.activations.assign(activations.begin() + i * std::ssize(usual),
                             activations.begin() + (i + 1) * std::ssize(usual));
      runs.push_back(ops::recur(g, inputs[i], how));
    }
    Values results;
    for (int output = 0; output < (cell == Cell::Lstm ? 3 : 2); ++output) {
      int axis = output == 0 ? 1 : 0;
      Values parts;
      for (const Values& run : runs) parts.push_back(ops::unsqueeze(g, run[output], {axis}));
      Value y = ops::cast(g, ops::concat(g, parts, axis), node.input(0).dtype());
      results.push_back(
          node.flag("layout") ? ops::transpose(g, y, output == 0 ? Axes{2, 0, 1, 3} : Axes{1, 0, 2}) : y);
    }
    return results;
  };
}

}  // namespace

ConverterTable recurrent_converters() {
  return {
      {"GRU", recurrent(Cell::Gru, {"Sigmoid", "Tanh"})},
      {"LSTM", recurrent(Cell::Lstm, {"Sigmoid", "Tanh", "Tanh"})},
      {"RNN", recurrent(Cell::Plain, {"Tanh"})},
  };
}

}  // namespace tilery::onnx
