// The patterns are those that the pass use_integers writes.
#include "backend/vta/offload.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/vta/boards.h"
#include "backend/vta/operators.h"
#include "expr/simplify.h"
#include "graph/elements.h"
#include "graph/rewrite.h"
#include "ops/conv.h"
#include "ops/elementwise.h"
#include "ops/integer.h"
#include "ops/matmul.h"
#include "ops/quantize.h"
#include "ops/view.h"

namespace tilery::vta {
namespace {

using graph::Node;
using graph::producer_as;
using graph::Value;
using graph::Values;
using runtime::vta::Config;

// As a picture's colours are: most of each tile would be padding.
constexpr int64_t kFewestChannels = 4;
constexpr double kLargestProduct = 255 * 128;

struct Product {
  const ops::Conv* conv;  // null for a matrix product
  Value x;
  Value weights;
  Value bias;
};

const Node* made_by(const Value& value, const graph::Operator& op) {
  return value.producer() && value.producer()->op == op ? value.producer() : nullptr;
}

std::optional<int64_t> number_of(const Value& value) {
  const std::optional<Expr> constant = graph::as_single_constant(value);
  return constant ? constant->as_integer() : std::nullopt;
}

std::optional<int64_t> exponent_of(const Value& value) {
  const int64_t number = number_of(value).value_or(0);
  if (number <= 0 || !std::has_single_bit(static_cast<uint64_t>(number))) return std::nullopt;
  return std::countr_zero(static_cast<uint64_t>(number));
}

std::optional<Rescaling> rescaling_of(const Node& node) {
  const ops::Requantize& op = *node.op.as<ops::Requantize>();
  const std::optional<int64_t> exponent = exponent_of(node.inputs[1]), shift = number_of(node.inputs[2]);
  if (!exponent || !shift) return std::nullopt;
  return Rescaling{*shift - *exponent, op.zero_point, op.low, op.high};
}

std::optional<Product> product_of(const Value& sums) {
  if (const auto* conv = producer_as<ops::Conv>(sums)) {
    const Values& inputs = sums.producer()->inputs;
    return Product{conv, inputs[0], inputs[1], inputs.at(2)};
  }
  const Node* add = made_by(sums, ops::kAdd);
  if (!add || !producer_as<ops::MatMul>(add->inputs[0])) return std::nullopt;
  const Values& factors = add->inputs[0].producer()->inputs;
  return Product{nullptr, factors[0], factors[1], add->inputs[1]};
}

bool has_fixed_size(const Value& value) { return graph::static_element_count(value.shape()).value_or(0) > 0; }

// Infinite if it is not known.
double largest_in(const Value& bias) {
  if (producer_as<ops::CenterBias>(bias)) return largest_in(bias.producer()->inputs[1]);
  if (!bias.storage()) return INFINITY;
  double largest = 0;
  for (int64_t i = 0; i < graph::static_element_count(bias.shape()).value_or(0); ++i)
    largest =
        std::max(largest, std::abs(static_cast<double>(graph::element_of(bias, i).as_integer().value_or(0))));
  return largest;
}

bool is_quantized_weight(const Value& value) {
  if (producer_as<ops::Transpose>(value)) return is_quantized_weight(value.producer()->inputs[0]);
  return producer_as<ops::Dequantize>(value) && value.producer()->inputs[0].is_weight();
}

bool is_quantized_product_in_floats(const Node& node) {
  return (node.op.as<ops::Conv>() || node.op.as<ops::MatMul>()) && is_quantized_weight(node.inputs[1]);
}

// Only the packed operator has the user's names, so that a pin to VTA does not ask it to pack.
class Offloader {
 public:
  Offloader(graph::Rewriter& g, const Config& config) : g_(g), config_(config), sources_(g.sources()) {
    g.set_sources({});
  }

  // Empty if there is none.
  std::string obstacle_to(const Product& product, const Node& requantize) const {
    if (!computes_in_bytes(config_)) return "this design does not multiply 8 bits into 32";
    if (!rescaling_of(requantize))
      return "its scales are not one power of two for each tensor, as `--scales power-of-two` makes them";
    if (product.weights.dtype() != DType::Int8 || product.x.dtype() != DType::Int8)
      return "its weights are not symmetric constants";
    if (!has_fixed_size(product.x) || !has_fixed_size(requantize.results[0]))
      return "its sizes are not fixed and positive; see `--dim`";
    if (!product.conv) return {};
    if (product.conv->groups != 1) return "it has groups";
    if (product.x.shape()[1].as_integer() < kFewestChannels)
      return fmt::format("it has fewer than {} input channels", kFewestChannels);
    const auto is_padded = [](const ops::Slide& s) { return s.pad_before != 0 || s.pad_after != 0; };
    if (product.conv->zero_point != 0 && std::ranges::any_of(product.conv->window.slides, is_padded))
      return "it pads with a zero point that is not 0";
    return {};
  }

  Value of_product(const Product& product, Rescaling rescaling, const Shape& shape) {
    Value x = product.x, weights = product.weights;
    if (!product.conv) {
      const Shape rows(x.shape().begin(), x.shape().end() - 1);
      x = ops::reshape(g_, x, {simplify(element_count(rows)), x.shape().back()});
      weights = ops::transpose(g_, weights, {1, 0});
    }
    const Expr& outputs = weights.shape()[0];
    const double depth = static_cast<double>(graph::static_element_count(weights.shape()).value_or(0)) /
                         static_cast<double>(outputs.as_integer().value_or(1));
    const double half = std::ldexp(1, static_cast<int>(rescaling.shift) - 1);
    rescaling.has_half =
        rescaling.shift > 0 && largest_in(product.bias) + depth * kLargestProduct + half <= INT32_MAX;
    Value bias = ops::reshape(g_, product.bias, {1, outputs});
    if (rescaling.has_half) bias = g_.add(ops::kAdd, {bias, graph::scalar(DType::Int32, half)});

    const PackedConv op{product.conv ? "conv" : "dense", product.conv ? product.conv->window : ops::Window(),
                        rescaling};
    const Value result = add_named(op, {packed(x), g_.add(Pack{config_.block(), config_.block()}, {weights}),
                                        g_.add(Pack{config_.batch(), config_.block(), true}, {bias})});
    return ops::reshape(g_, g_.add(Unpack{product.conv ? shape : Shape{x.shape()[0], outputs}}, {result}),
                        shape);
  }

  // Undefined unless it is a sum that VTA can add, and of which it has a term already.
  Value of_sum(const Node& requantize) {
    const Node* add = made_by(requantize.inputs[0], ops::kAdd);
    const std::optional<Rescaling> rescaling = rescaling_of(requantize);
    if (!add || !rescaling || !has_extended_alu(config_)) return {};
    const TensorType& type = requantize.results[0].type();
    PackedSum op{{}, *rescaling};
    Values steps;
    for (size_t i = 0; i < op.terms.size(); ++i) {
      const Node* times = made_by(add->inputs[i], ops::kMul);
      const Node* centered = times ? made_by(times->inputs[0], ops::kSub) : nullptr;
      const Node* widened = centered ? made_by(centered->inputs[0], ops::Cast{DType::Int32}) : nullptr;
      if (!widened || widened->inputs[0].type() != type) return {};
      const std::optional<int64_t> zero_point = number_of(centered->inputs[1]),
                                   shift = exponent_of(times->inputs[1]);
      if (!zero_point || !shift) return {};
      op.terms[i] = {*zero_point, *shift};
      steps.push_back(widened->inputs[0]);
    }
    if (!producer_as<Unpack>(steps[0]) && !producer_as<Unpack>(steps[1])) return {};
    const int64_t common = std::min(op.terms[0].shift, op.terms[1].shift);
    for (int64_t* shift : {&op.terms[0].shift, &op.terms[1].shift, &op.rescaling.shift}) *shift -= common;
    return g_.add(Unpack{type.shape}, {add_named(op, {packed(steps[0]), packed(steps[1])})});
  }

 private:
  Value add_named(const graph::Operator& op, const Values& inputs) {
    g_.set_sources(sources_);
    Value result = g_.add(op, inputs);
    g_.set_sources({});
    return result;
  }

  // What VTA wrote past the last channel need not be zero, since the weights there are.
  Value packed(const Value& x) {
    if (producer_as<Unpack>(x)) return x.producer()->inputs[0];
    return g_.add(Pack{config_.batch(), config_.block()}, {x});
  }

  graph::Rewriter& g_;
  const Config& config_;
  std::vector<std::string> sources_;
};

}  // namespace

std::vector<std::string> offload(graph::Graph& graph, const Config& config,
                                 const std::function<bool(const Node&)>& is_elsewhere) {
  std::vector<std::string> reasons;
  graph::rewrite(graph, [&](graph::Rewriter& g, const Node& node) -> std::optional<Values> {
    if (node.derives_weights || is_elsewhere(node)) return std::nullopt;
    if (is_quantized_product_in_floats(node))
      reasons.push_back(describe(node) + " stays on the host: it cannot be computed in integers");
    if (!node.op.as<ops::Requantize>()) return std::nullopt;
    Offloader offloader(g, config);
    const std::optional<Product> product = product_of(node.inputs[0]);
    if (!product) {
      const Value sum = offloader.of_sum(node);
      return sum.defined() ? std::optional(Values{sum}) : std::nullopt;
    }
    if (const std::string obstacle = offloader.obstacle_to(*product, node); !obstacle.empty()) {
      reasons.push_back(fmt::format("{} stays on the host: {}", describe(node), obstacle));
      return std::nullopt;
    }
    return Values{offloader.of_product(*product, rescaling_of(node).value(), node.results[0].shape())};
  });
  return reasons;
}

}  // namespace tilery::vta
