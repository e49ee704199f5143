// The standard operators of attention and of its caches.
#include <cmath>

#include "expr/simplify.h"
#include "onnx/converters.h"
#include "onnx/structured.h"
#include "onnx/tensor_reader.h"
#include "ops/activation.h"
#include "ops/attention.h"
#include "ops/cache.h"
#include "ops/conv.h"
#include "ops/extend.h"
#include "ops/indexing.h"
#include "ops/normalization.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using graph::scalar;

// Input `i`, which has its heads on an axis of their own, or else side by side.
Value with_heads(Builder& g, NodeReader& node, size_t i, std::string_view count) {
  Value x = node.input(i);
  if (x.rank() == 3) return ops::split_heads(g, x, node.integer(count));
  ops::expect_rank(x, 4, fmt::format("input {}", i));
  if (int64_t heads = node.integer(count, 0); heads != 0)
    g.require(equal(x.shape()[1], heads),
              fmt::format("'{}' is not the number of heads of input {}", count, i));
  return x;
}

Value after_past(Builder& g, const Value& past, const Value& x) {
  return past.defined() ? ops::concat(g, {past, x}, 2) : x;
}

// Keys beyond the end of a mask are hidden.
Value apply_mask(Builder& g, const Value& scores, const Value& given) {
  bool is_boolean = given.dtype() == DType::Bool;
  Value mask = ops::raise_rank(g, is_boolean ? given : ops::cast(g, given, scores.dtype()), 4);
  ops::Pad padding{ops::Pad::Mode::Constant, Shape(mask.rank(), 0), Shape(mask.rank(), 0)};
  padding.after.back() = expr::simplify(scores.shape()[3] - mask.shape().back());
  g.require(less_equal(0, padding.after.back()), "the mask is longer than the keys");
  Shape shape = mask.shape();
  shape.back() = scores.shape()[3];
  if (padding.after.back() != 0)
    mask =
        ops::reshape(g, ops::pad(g, mask, padding, scalar(mask.dtype(), is_boolean ? 0 : -INFINITY)), shape);
  mask = ops::expect_broadcast(g, mask, scores.shape(), "the mask");
  return is_boolean ? ops::masked(g, scores, mask) : g.add(ops::kAdd, {scores, mask});
}

std::optional<float> scale_of(NodeReader& node) {
  return node.has("scale") ? std::optional(node.real("scale", 0)) : std::nullopt;
}

DType softmax_type(NodeReader& node, const Value& scores) {
  return node.has("softmax_precision") ? dtype_from_onnx(node.integer("softmax_precision")) : scores.dtype();
}

Values attention(Builder& g, NodeReader& node) {
  if (node.has_input(4) != node.has_input(5))
    throw invalid_model("past keys and past values must come together");
  Value queries = with_heads(g, node, 0, "q_num_heads");
  Value keys = after_past(g, node.optional_input(4), with_heads(g, node, 1, "kv_num_heads"));
  Value values = after_past(g, node.optional_input(5), with_heads(g, node, 2, "kv_num_heads"));

  Value products = ops::attention_scores(g, queries, keys, scale_of(node));
  Value capped = ops::soft_capped(g, products, node.real("softcap", 0));
  Value scores = node.has_input(3) ? apply_mask(g, capped, node.input(3)) : capped;
  if (node.flag("is_causal")) {
    Value past = g.elements({DType::Int64, {}}, {node.has_input(4) ? node.input(4).shape()[2] : 0});
    scores = ops::masked(
        g, scores,
        g.add(ops::kLessEqual, {ops::key_positions(g, scores), ops::query_positions(g, scores, past)}));
  }
  if (node.opset() >= 24 && node.has_input(6)) {
    Value lengths = ops::per_batch(g, node.input(6), scores.shape()[0]);
    scores = ops::masked(g, scores, g.add(ops::kLess, {ops::key_positions(g, scores), lengths}));
  }
  Value weights = g.add(ops::Softmax{{3}}, {ops::cast(g, scores, softmax_type(node, scores))});
  Value y = ops::cast(g, ops::attend(g, weights, values), queries.dtype());

  Values stages{products, capped, scores, weights};
  int64_t stage = node.integer("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages))
    throw invalid_model("'qk_matmul_output_mode' cannot be {}", stage);
  return {node.input(0).rank() == 3 ? ops::merge_heads(g, y) : y, keys, values,
          ops::cast(g, stages[stage], queries.dtype())};
}

Data flex_attention(Builder& g, const StructuredNode& node) {
  NodeReader& reader = node.reader;
  auto modified = [&](std::string_view name, const Value& x) {
    if (!reader.has(name)) return x;
    Data results = node.import(g, reader.subgraph(name), {x});
    std::string mismatch = fmt::format("'{}' must give one tensor of type {}", name, to_string(x.type()));
    if (results.size() != 1) throw invalid_model("{}", mismatch);
    const Value& y = as_tensor(results[0]);
    if (y.dtype() != x.dtype() || y.rank() != x.rank()) throw invalid_model("{}", mismatch);
    for (int axis = 0; axis < x.rank(); ++axis) g.require(equal(y.shape()[axis], x.shape()[axis]), mismatch);
    return ops::reshape(g, y, x.shape());
  };
  Value products = ops::attention_scores(g, reader.input(0), reader.input(1), scale_of(reader));
  Value scores = modified("score_mod", ops::cast(g, products, softmax_type(reader, products)));
  return {ops::attend(g, modified("prob_mod", g.add(ops::Softmax{{3}}, {scores})), reader.input(2))};
}

Values rotary_embedding(Builder& g, NodeReader& node) {
  Value x = with_heads(g, node, 0, "num_heads");
  int64_t turning = node.integer("rotary_embedding_dim", 0);
  auto table = [&](size_t i) {
    Value angles = node.has_input(3) ? g.add(ops::Gather{0}, {node.input(i), node.input(3)}) : node.input(i);
    ops::expect_rank(angles, 3, "the angles of a batch of tokens");
    g.require(equal(angles.shape()[2] * 2, turning == 0 ? x.shape()[3] : turning),
              "there must be one angle for each two elements that turn");
    return angles;
  };
  Value y = ops::rotate_pairs(g, x, table(1), table(2), node.flag("interleaved"));
  return {node.input(0).rank() == 3 ? ops::merge_heads(g, y) : y};
}

Values tensor_scatter(Builder& g, NodeReader& node) {
  Value cache = node.input(0);
  ops::UpdateCache update{to_axis(node.integer("axis", -2), cache.rank()),
                          node.choice("mode", {"linear", "circular"}) == "circular"};
  Value starts =
      node.has_input(2) ? node.input(2) : ops::expand(g, scalar(DType::Int64, 0), {cache.shape()[0]});
  return {g.add(update, {cache, node.input(1), starts})};
}

Values linear_attention(Builder& g, NodeReader& node) {
  node.ignore("chunk_size");  // a hint for speed
  std::string_view rule = node.choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  DType dtype = node.input(0).dtype();
  DType working = ops::working_type(dtype);
  int64_t heads = node.integer("kv_num_heads");
  auto wide = [&](size_t i) { return ops::cast(g, node.input(i), working); };
  Value queries = ops::split_heads(g, wide(0), node.integer("q_num_heads"));
  Value keys = ops::split_heads(g, wide(1), heads);
  Value values = ops::split_heads(g, wide(2), heads);
  const Shape& shape = keys.shape();

  Value state = node.has_input(3)
                    ? wide(3)
                    : ops::expand(g, scalar(working, 0), {shape[0], heads, shape[3], values.shape()[3]});
  Value decays = rule.starts_with("gated") ? g.add(ops::kExp, {ops::split_heads(g, wide(4), heads)})
                                           : scalar(working, 1);
  Values inputs{queries, keys, values, state, ops::expect_broadcast(g, decays, shape, "the decay")};
  if (rule.ends_with("delta")) {
    Value rates =
        ops::expect_broadcast(g, ops::expect_rank(wide(5), 3, "beta"), {shape[0], shape[2], heads}, "beta");
    inputs.push_back(ops::split_heads(g, rates, heads));
  }
  Values results = g.add_node(ops::LinearAttention{rule.ends_with("delta")}, inputs);

  float scale = node.real("scale", 0);
  Value y = scale != 0
                ? g.add(ops::kMul, {results[0], scalar(working, scale)})
                : g.add(ops::kDiv, {results[0], g.add(ops::kSqrt, {g.elements({working, {}}, {shape[3]})})});
  return {ops::cast(g, ops::merge_heads(g, y), dtype),
          ops::cast(g, results[1], node.has_input(3) ? node.input(3).dtype() : dtype)};
}

Values causal_conv_with_state(Builder& g, NodeReader& node) {
  Value x = ops::expect_rank(node.input(0), 3, "the input");
  Value weights = ops::expect_rank(node.input(1), 3, "the weights");
  std::vector<int64_t> sizes = to_integers(weights.shape(), "the weights' shape");
  Shape remembered{x.shape()[0], x.shape()[1], sizes[2] - 1};
  Value past = node.has_input(3) ? node.input(3) : ops::expand(g, scalar(x.dtype(), 0), remembered);
  Value padded = ops::concat(g, {past, x}, 2);
  g.require(equal(past.shape()[2], remembered[2]), "the state must be one element shorter than the window");

  Values inputs{padded, weights};
  if (node.has_input(2)) inputs.push_back(node.input(2));
  Value y = g.add(ops::Conv{{{ops::Slide{sizes[2]}}}, sizes[0]}, inputs);
  if (node.choice("activation", {"none", "silu", "swish"}) != "none")
    y = g.add(ops::kSwish, {y, scalar(y.dtype(), 1)});
  return {y, ops::part_of(g, padded, 2, x.shape()[2], remembered[2])};
}

}  // namespace

ConverterTable attention_converters() {
  return {
      {"Attention", attention},
      {"CausalConvWithState", causal_conv_with_state},
      {"LinearAttention", linear_attention},
      {"RotaryEmbedding", rotary_embedding},
      {"TensorScatter", tensor_scatter},
  };
}

StructuredTable structured_attention_converters() {
  return {{"ai.onnx.preview::FlexAttention", flex_attention}};
}

}  // namespace tilery::onnx
