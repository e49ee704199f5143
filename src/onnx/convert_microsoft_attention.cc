// ONNX Runtime's own operators of attention. Where their description is silent, its CPU kernels are the
// definition.
#include <limits>

#include "expr/printer.h"
#include "onnx/converters.h"
#include "ops/attention.h"
#include "ops/cache.h"
#include "ops/elementwise.h"
#include "ops/extend.h"
#include "ops/indexing.h"
#include "ops/matmul.h"
#include "ops/normalization.h"
#include "ops/view.h"
#include "support/error.h"

namespace tilery::onnx {
namespace {

using graph::Builder;
using graph::scalar;

Value size_as_scalar(Builder& g, const Expr& size) { return g.elements({DType::Int64, {}}, {size}); }

void refuse_input(NodeReader& node, size_t i, std::string_view name) {
  if (node.has_input(i)) throw unsupported("the input '{}' is not supported", name);
}

void refuse_flag(NodeReader& node, std::string_view name) {
  if (node.flag(name)) throw unsupported("the attribute '{}' is supported only as 0", name);
}

Value scores_of(Builder& g, NodeReader& node, const Value& queries, const Value& keys) {
  float scale = node.real("scale", 0);
  return ops::attention_scores(g, queries, keys, scale == 0 ? std::nullopt : std::optional(scale));
}

Value with_bias(Builder& g, const Value& scores, const Value& bias) {
  if (!bias.defined()) return scores;
  return g.add(ops::kAdd, {scores, ops::expect_broadcast(g, ops::cast(g, bias, scores.dtype()),
                                                         scores.shape(), "the attention bias")});
}

// A mask has a flag for each key, or for each query and key; or it lists where each sequence ends, and then
// perhaps where each starts.
Value visible_keys(Builder& g, const Value& mask, const Value& scores) {
  const Shape& shape = scores.shape();
  if (mask.rank() == 2 || mask.rank() == 3) {
    Value flags = ops::unsqueeze(g, mask, mask.rank() == 2 ? Axes{1, 2} : Axes{1});
    return ops::expect_broadcast(g, g.add(ops::kGreater, {flags, scalar(mask.dtype(), 0)}), shape,
                                 "the mask");
  }
  if (mask.rank() != 1)
    throw unsupported("a mask of shape {} is not supported", expr::to_string(mask.shape()));
  const Expr& length = mask.shape()[0];
  g.require(equal(length, shape[0]) | equal(length, shape[0] * 2),
            "a mask of one axis must have one or two elements for each sequence");
  Value bounds = ops::concat(g, {mask, ops::expand(g, scalar(mask.dtype(), 0), {shape[0]})}, 0);
  auto bound = [&](int i) {
    return ops::per_batch(g, ops::part_of(g, bounds, 0, shape[0] * i, shape[0]), shape[0]);
  };
  Value keys = ops::key_positions(g, scores);
  return g.add(ops::kAnd, {g.add(ops::kLess, {keys, bound(0)}), g.add(ops::kLessEqual, {bound(1), keys})});
}

struct Heads {
  Value queries;
  Value keys;
  Value values;
};

// The part that Attention and MultiHeadAttention share. Hidden keys get a finite penalty, so a query that
// sees none still has an answer.
Value masked_attention(Builder& g, NodeReader& node, const Heads& heads, const Expr& past, const Value& mask,
                       const Value& bias) {
  Value scores = with_bias(g, scores_of(g, node, heads.queries, heads.keys), bias);
  Value penalty = scalar(scores.dtype(), 0);
  Value filter = scalar(scores.dtype(), node.real("mask_filter_value", -10000));
  if (mask.defined()) penalty = g.add(ops::Where{}, {visible_keys(g, mask, scores), penalty, filter});
  if (node.flag("unidirectional")) {
    // A lone query sees all the keys.
    Value first = size_as_scalar(g, select(equal(scores.shape()[2], 1), scores.shape()[3], past));
    Value is_earlier =
        g.add(ops::kLessEqual, {ops::key_positions(g, scores), ops::query_positions(g, scores, first)});
    penalty = g.add(ops::Where{},
                    {is_earlier, penalty, scalar(scores.dtype(), std::numeric_limits<float>::lowest())});
  }
  Value weights = g.add(ops::Softmax{{3}}, {g.add(ops::kAdd, {scores, penalty})});
  return ops::merge_heads(g, ops::attend(g, weights, heads.values));
}

Values packed_attention(Builder& g, NodeReader& node) {
  refuse_flag(node, "do_rotary");
  refuse_flag(node, "past_present_share_buffer");
  node.ignore("rotary_embedding_dim");
  Value weights = ops::expect_rank(node.input(1), 2, "the weights");
  Shape widths(3, floor_div(weights.shape()[1], 3));
  if (node.has("qkv_hidden_sizes")) {
    std::vector<int64_t> listed = node.integers("qkv_hidden_sizes");
    if (listed.size() != 3) throw invalid_model("'qkv_hidden_sizes' must have 3 elements");
    widths.assign(listed.begin(), listed.end());
  }
  g.require(equal(widths[0] + widths[1] + widths[2], weights.shape()[1]),
            "the weights do not split into those of queries, keys and values");

  Value all = ops::matmul(g, ops::expect_rank(node.input(0), 3, "the input"), weights);
  if (node.has_input(2)) all = g.add(ops::kAdd, {all, ops::reshape(g, node.input(2), {weights.shape()[1]})});
  auto part = [&](const Expr& start, const Expr& width) {
    return ops::split_heads(g, ops::part_of(g, all, 2, start, width), node.integer("num_heads"));
  };
  Heads heads{part(0, widths[0]), part(widths[0], widths[1]), part(widths[0] + widths[1], widths[2])};

  Expr past_length = 0;
  if (node.has_input(4)) {
    Value past = ops::expect_rank(node.input(4), 5, "the past");
    g.require(equal(past.shape()[0], 2), "the past must hold keys and values");
    past_length = past.shape()[3];
    heads.keys = ops::concat(g, {ops::squeeze(g, ops::part_of(g, past, 0, 0, 1), {0}), heads.keys}, 2);
    heads.values = ops::concat(g, {ops::squeeze(g, ops::part_of(g, past, 0, 1, 1), {0}), heads.values}, 2);
  }
  Value y = masked_attention(g, node, heads, past_length, node.optional_input(3), node.optional_input(5));
  if (widths[1] != widths[2]) return {y};
  return {y, ops::concat(g, {ops::unsqueeze(g, heads.keys, {0}), ops::unsqueeze(g, heads.values, {0})}, 0)};
}

Values multi_head_attention(Builder& g, NodeReader& node) {
  refuse_input(node, 8, "past_sequence_length");
  refuse_input(node, 9, "cache_indirection");
  if (!node.has_input(2))
    throw unsupported("queries, keys and values that are packed together are not supported");
  if (node.has_input(6) != node.has_input(7))
    throw invalid_model("past keys and past values must come together");

  Expr bias_start = 0;
  auto projection = [&](size_t i) {
    Value x = node.input(i);
    // Keys and values that already have heads come from a cache, and so include their bias.
    if (i > 0 && x.rank() == 4) return x;
    Expr width = ops::expect_rank(x, 3, fmt::format("input {}", i)).shape()[2];
    if (node.has_input(3))
      x = g.add(ops::kAdd,
                {x, ops::part_of(g, ops::expect_rank(node.input(3), 1, "the bias"), 0, bias_start, width)});
    bias_start = bias_start + width;
    return ops::split_heads(g, x, node.integer("num_heads"));
  };
  Heads heads{projection(0), projection(1), projection(2)};
  if (node.input(1).rank() != node.input(2).rank())
    throw invalid_model("the keys and the values differ in rank");

  Expr past_length = 0;
  if (node.has_input(6)) {
    heads.keys = ops::concat(g, {node.input(6), heads.keys}, 2);
    heads.values = ops::concat(g, {node.input(7), heads.values}, 2);
    past_length = node.input(6).shape()[2];
  }
  return {masked_attention(g, node, heads, past_length, node.optional_input(4), node.optional_input(5)),
          heads.keys, heads.values};
}

// The rows of a table of cosines or sines for [batch or 1, tokens] positions.
Value angles_at(Builder& g, const Value& table, const Value& positions) {
  // Gather would count a negative position from the end.
  Value is_negative = g.add(ops::kLess, {positions, scalar(positions.dtype(), 0)});
  Value beyond =
      g.elements({positions.dtype(), {}}, {ops::expect_rank(table, 2, "a table of angles").shape()[0]});
  return g.add(ops::Gather{0}, {table, g.add(ops::Where{}, {is_negative, beyond, positions})});
}

Values microsoft_rotary_embedding(Builder& g, NodeReader& node) {
  refuse_flag(node, "is_packed_batching");
  if (node.real("scale", 1) != 1) throw unsupported("the attribute 'scale' is supported only as 1");
  Value input = node.input(0);
  Expr turning = ops::expect_rank(node.input(2), 2, "the cosines").shape()[1] * 2;
  int64_t heads = node.integer("num_heads", 0);
  int64_t declared = node.integer("rotary_embedding_dim", 0);
  if (input.rank() == 3 && declared == 0)
    heads = to_integers({floor_div(input.shape()[2], turning)}, "the number of heads")[0];
  Value x = input.rank() == 3 ? ops::split_heads(g, input, heads) : ops::expect_rank(input, 4, "the input");
  Expr pairs = floor_div(declared == 0 ? x.shape()[3] : declared, 2);

  Value positions = node.input(1);
  if (positions.rank() < 2) {
    Value offsets = g.add(ops::Iota{positions.dtype(), x.shape()[2]}, {});
    positions = g.add(ops::kAdd, {ops::reshape(g, positions, {1, 1}), offsets});
  }
  auto table = [&](size_t i) { return ops::part_of(g, angles_at(g, node.input(i), positions), 2, 0, pairs); };
  Value y = ops::rotate_pairs(g, x, table(2), table(3), node.flag("interleaved"));
  return {input.rank() == 3 ? ops::merge_heads(g, y) : y};
}

Heads grouped_heads(Builder& g, NodeReader& node) {
  int64_t heads = node.integer("num_heads");
  int64_t groups = node.integer("kv_num_heads");
  if (node.has_input(1)) {
    return {ops::split_heads(g, node.input(0), heads), ops::split_heads(g, node.input(1), groups),
            ops::split_heads(g, node.input(2), groups)};
  }
  graph::check_limits({heads, groups});
  Value all = ops::split_heads(g, node.input(0), heads + 2 * groups);
  return {ops::part_of(g, all, 1, 0, heads), ops::part_of(g, all, 1, heads, groups),
          ops::part_of(g, all, 1, heads + groups, groups)};
}

// A cache of `length` tokens: each sequence's past, then `news` from its own start, then zeros.
Value next_cache(Builder& g, const Value& past, const Value& news, const Value& starts, const Expr& length) {
  Shape shape = news.shape();
  shape[2] = length;
  Value zero = scalar(news.dtype(), 0);
  Value kept = ops::expand(g, zero, shape);
  if (past.defined()) {
    ops::Pad padding{ops::Pad::Mode::Constant, Shape(4, 0), {0, 0, length - past.shape()[2], 0}};
    Value padded = ops::reshape(g, ops::pad(g, past, padding, zero), shape);
    for (int axis : {0, 1, 3})
      g.require(equal(past.shape()[axis], shape[axis]), "the past does not suit the keys and values");
    Value is_past = g.add(ops::kLess, {ops::query_positions(g, kept, size_as_scalar(g, 0)), starts});
    kept = g.add(ops::Where{}, {is_past, padded, zero});
  }
  return g.add(ops::UpdateCache{2}, {kept, news, ops::reshape(g, starts, {shape[0]})});
}

// A sink is the score of one more key, whose value is 0.
Value softmax_with_sink(Builder& g, const Value& scores, const Value& sink) {
  if (!sink.defined()) return g.add(ops::Softmax{{3}}, {scores});
  const Shape& shape = scores.shape();
  Value column = ops::expect_broadcast(g, ops::cast(g, sink, scores.dtype()),
                                       {shape[0], shape[1], shape[2], 1}, "the sinks");
  return ops::part_of(g, g.add(ops::Softmax{{3}}, {ops::concat(g, {scores, column}, 3)}), 3, 0, shape[3]);
}

Values group_query_attention(Builder& g, NodeReader& node) {
  refuse_flag(node, "qk_output");
  if (node.has_input(3) != node.has_input(4))
    throw invalid_model("past keys and past values must come together");
  Heads heads = grouped_heads(g, node);
  Shape shape = heads.queries.shape();
  Shape total = g.read_sizes(node.input(6), {0, INT32_MAX});
  if (total.size() != 1) throw invalid_model("the total length must be one number");
  const Expr& longest = total[0];

  // A first prompt may be padded at its end. Later tokens are the last of their sequence.
  Value lengths = g.add(ops::kAdd, {ops::per_batch(g, node.input(5), shape[0]), size_as_scalar(g, 1)});
  Value starts =
      g.add(ops::Where{}, {g.add(ops::kEqual, {size_as_scalar(g, shape[2]), size_as_scalar(g, longest)}),
                           size_as_scalar(g, 0), g.add(ops::kSub, {lengths, size_as_scalar(g, shape[2])})});
  Value positions = ops::query_positions(g, heads.queries, starts);

  bool interleaved = node.flag("rotary_interleaved");
  // Without rotation these have no effect.
  Value cosines = node.optional_input(7), sines = node.optional_input(8), given = node.optional_input(9);
  if (node.flag("do_rotary")) {
    if (!cosines.defined() || !sines.defined()) throw invalid_model("'do_rotary' needs cosines and sines");
    Value rows = given.defined() ? given : ops::reshape(g, positions, {shape[0], shape[2]});
    for (Value* x : {&heads.queries, &heads.keys})
      *x = ops::rotate_pairs(g, *x, angles_at(g, cosines, rows), angles_at(g, sines, rows), interleaved);
  }

  Expr length = longest;
  if (node.has_input(3)) {
    ops::expect_rank(node.input(4), 4, "the past values");
    length = maximum(longest, ops::expect_rank(node.input(3), 4, "the past keys").shape()[2]);
  }
  Value keys = next_cache(g, node.optional_input(3), heads.keys, starts, length);
  Value values = next_cache(g, node.optional_input(4), heads.values, starts, length);

  // The cache may have room for far more tokens than are in use.
  auto used = [&](const Value& cache) { return ops::part_of(g, cache, 2, 0, longest); };
  Value scores = ops::soft_capped(g, scores_of(g, node, heads.queries, used(keys)), node.real("softcap", 0));
  scores = with_bias(g, scores, node.optional_input(10));
  Value distance = g.add(ops::kSub, {positions, ops::key_positions(g, scores)});
  scores = ops::masked(g, scores, g.add(ops::kLessEqual, {size_as_scalar(g, 0), distance}));
  if (int64_t window = node.integer("local_window_size", -1); window >= 0)
    scores = ops::masked(g, scores, g.add(ops::kLess, {distance, size_as_scalar(g, window)}));

  Value sink = node.integer("smooth_softmax", 0) == 1 ? scalar(scores.dtype(), 0) : Value();
  if (node.has_input(11)) sink = ops::reshape(g, node.input(11), {shape[1], 1, 1});
  return {ops::merge_heads(g, ops::attend(g, softmax_with_sink(g, scores, sink), used(values))), keys,
          values};
}

}  // namespace

ConverterTable microsoft_attention_converters() {
  return {
      {"com.microsoft::Attention", packed_attention},
      {"com.microsoft::GroupQueryAttention", group_query_attention},
      {"com.microsoft::MultiHeadAttention", multi_head_attention},
      {"com.microsoft::RotaryEmbedding", microsoft_rotary_embedding},
  };
}

}  // namespace tilery::onnx
