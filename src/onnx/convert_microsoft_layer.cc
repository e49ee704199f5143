// ONNX Runtime's fused normalisations and activations.
#include "onnx/converters.h"
#include "onnx/operands.h"
#include "ops/activation.h"
#include "ops/attention.h"
#include "ops/indexing.h"
#include "ops/normalization.h"
#include "ops/reduce.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using graph::scalar;

constexpr float kEpsilon = 1e-12F;

// Applies a vector, if there is one, to each row of `x`.
Value adjusted_rows(Builder& g, const ops::Elementwise& op, const Value& x, const Value& vector) {
  if (!vector.defined()) return x;
  if (x.rank() == 0) throw invalid_model("the input must have an axis");
  return g.add(op, {x, ops::reshape(g, widened_floats(g, vector), {x.shape().back()})});
}

Value standardized(Builder& g, NodeReader& node, const Value& x) {
  return g.add(ops::Standardize{{to_axis(-1, x.rank())}, node.real("epsilon", kEpsilon)}, {x});
}

Value skip_sum(Builder& g, NodeReader& node, size_t bias) {
  Value x = widened_floats(g, node.input(0));
  Value skip = ops::expect_broadcast(g, widened_floats(g, node.input(1)), x.shape(), "the skip");
  return adjusted_rows(g, ops::kAdd, g.add(ops::kAdd, {x, skip}), node.optional_input(bias));
}

// The statistics in between are for training.
Values skip_results(Builder& g, NodeReader& node, const Value& y, const Value& sum) {
  DType dtype = node.input(0).dtype();
  return {ops::cast(g, y, dtype), {}, {}, ops::cast(g, sum, dtype)};
}

Values skip_layer_normalization(Builder& g, NodeReader& node) {
  Value sum = skip_sum(g, node, 4);
  Value y = adjusted_rows(g, ops::kMul, standardized(g, node, sum), node.input(2));
  return skip_results(g, node, adjusted_rows(g, ops::kAdd, y, node.optional_input(3)), sum);
}

Values skip_simplified_layer_normalization(Builder& g, NodeReader& node) {
  Value sum = skip_sum(g, node, 3);
  Value mean_square =
      ops::reduce(g, ops::Reduce::Kind::Mean, g.add(ops::kMul, {sum, sum}), {to_axis(-1, sum.rank())});
  Value root = g.add(ops::kSqrt,
                     {g.add(ops::kAdd, {mean_square, scalar(sum.dtype(), node.real("epsilon", kEpsilon))})});
  return skip_results(g, node, adjusted_rows(g, ops::kMul, g.add(ops::kDiv, {sum, root}), node.input(2)),
                      sum);
}

// The older name of a standard operator.
Values simplified_layer_normalization(Builder& g, NodeReader& node) {
  return all_converters().at("RMSNormalization")(g, node);
}

Values embed_layer_normalization(Builder& g, NodeReader& node) {
  Shape tokens = ops::expect_rank(node.input(0), 2, "the tokens").shape();
  auto embedded = [&](size_t table, const Value& ids) {
    Value rows = ops::expect_rank(node.input(table), 2, "a table of embeddings");
    return widened_floats(
        g, g.add(ops::Gather{0}, {rows, ops::expect_broadcast(g, ids, tokens, "a tensor of ids")}));
  };
  Value positions = node.has_input(8) ? node.input(8) : g.add(ops::Iota{DType::Int64, tokens[1]}, {});
  Value sum = g.add(ops::kAdd, {embedded(2, node.input(0)), embedded(3, positions)});
  if (node.has_input(1) || node.has_input(4)) sum = g.add(ops::kAdd, {sum, embedded(4, node.input(1))});
  Value y = adjusted_rows(
      g, ops::kAdd, adjusted_rows(g, ops::kMul, standardized(g, node, sum), node.input(5)), node.input(6));

  node.ignore("mask_index_type");  // whether the model uses the lengths
  Value mask = node.has_input(7) ? node.input(7) : scalar(DType::Int32, 0);
  Value is_token =
      g.add(ops::kEqual, {ops::expect_broadcast(g, mask, tokens, "the mask"), scalar(mask.dtype(), 1)});
  Value lengths = ops::reduce(g, ops::Reduce::Kind::Sum, ops::cast(g, is_token, DType::Int32), {1});
  DType dtype = node.input(2).dtype();
  return {ops::cast(g, y, dtype), ops::squeeze(g, lengths, {1}), ops::cast(g, sum, dtype)};
}

enum class Bias { None, Optional, Required };

Converter biased(const ops::Elementwise& activation, Bias bias) {
  return [&activation, bias](Builder& g, NodeReader& node) -> Values {
    Value x = widened_floats(g, node.input(0));
    if (bias == Bias::Required || (bias == Bias::Optional && node.has_input(1)))
      x = adjusted_rows(g, ops::kAdd, x, node.input(1));
    return {ops::cast(g, g.add(activation, {x}), node.input(0).dtype())};
  };
}

Values quick_gelu(Builder& g, NodeReader& node) {
  Value x = widened_floats(g, node.input(0));
  return {ops::cast(g, g.add(ops::kSwish, {x, scalar(x.dtype(), node.real("alpha", 1.702F))}),
                    node.input(0).dtype())};
}

}  // namespace

ConverterTable microsoft_layer_converters() {
  return {
      {"SimplifiedLayerNormalization", simplified_layer_normalization},
      {"com.microsoft::BiasGelu", biased(ops::kGelu, Bias::Required)},
      {"com.microsoft::EmbedLayerNormalization", embed_layer_normalization},
      {"com.microsoft::FastGelu", biased(ops::kGeluTanh, Bias::Optional)},
      {"com.microsoft::Gelu", biased(ops::kGelu, Bias::None)},
      {"com.microsoft::QuickGelu", quick_gelu},
      {"com.microsoft::SimplifiedLayerNormalization", simplified_layer_normalization},
      {"com.microsoft::SkipLayerNormalization", skip_layer_normalization},
      {"com.microsoft::SkipSimplifiedLayerNormalization", skip_simplified_layer_normalization},
  };
}

}  // namespace tilery::onnx
