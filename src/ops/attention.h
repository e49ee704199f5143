// The parts that every kind of attention is composed of. Tensors are [batch, heads, tokens, size], and scores
// are [batch, heads, queries, keys], unless a comment says otherwise.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

// `x`, which must broadcast to `shape`.
Value expect_broadcast(graph::Builder& g, const Value& x, const Shape& shape, std::string_view name);

// `size` elements from `start`, which must lie in the axis.
Value part_of(graph::Builder& g, const Value& x, int axis, const Expr& start, const Expr& size);

// From and to [batch, tokens, heads * size].
Value split_heads(graph::Builder& g, const Value& x, int64_t heads);
Value merge_heads(graph::Builder& g, const Value& x);

// In the working type. Consecutive heads of queries may share a head of keys. The scale defaults to
// 1 / sqrt(size).
Value attention_scores(graph::Builder& g, const Value& queries, const Value& keys,
                       std::optional<float> scale);
// cap * tanh(scores / cap), or the scores if the cap is 0.
Value soft_capped(graph::Builder& g, const Value& scores, float cap);
// The weighted sums of the values, in their type.
Value attend(graph::Builder& g, const Value& weights, const Value& values);

// int64 positions that broadcast against the scores.
Value query_positions(graph::Builder& g, const Value& scores, const Value& first);
Value key_positions(graph::Builder& g, const Value& scores);
// One integer for each member of the batch, likewise.
Value per_batch(graph::Builder& g, const Value& vector, const Expr& batch);
// `scores` where `visible`, and -infinity elsewhere.
Value masked(graph::Builder& g, const Value& scores, const Value& visible);

// Rotary position embedding: turns pairs of each head's first elements by angles whose cosines and sines are
// [batch or 1, tokens, pairs]. A pair is two neighbours, or else one element from each half.
Value rotate_pairs(graph::Builder& g, const Value& x, const Value& cosines, const Value& sines,
                   bool interleaved);

}  // namespace tilery::ops
