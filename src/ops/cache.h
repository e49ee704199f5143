// Operators that carry a language model's state from one step to the next.
#pragma once

#include "ops/common.h"

namespace tilery::ops {

// (cache, update, int64 starts): each member of the batch, which is axis 0, has its update written from its
// own start along `axis`. An update that does not fit wraps around, or else fails the run.
struct UpdateCache {
  static constexpr std::string_view name = "update_cache";
  static constexpr Structure structure = Structure::View;

  int axis;
  bool wraps = false;

  std::string attributes() const { return "axis=" + std::to_string(axis) + (wraps ? ", wraps" : ""); }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  bool operator==(const UpdateCache&) const = default;
};

// Attention whose memory is one matrix for each head of keys. For each token in turn:
//
//   state *= decay;  state += key ⊗ rate * (value - key · state);  result = query · state
//
// The inputs are (queries, keys, values, state, decays, rates), and the results (results, state). The state
// is [batch, heads, key size, value size], and the rest [batch, heads, tokens, size]. Decays are like keys,
// and rates have size 1. Without `corrects` there are no rates, and key ⊗ value is added.
struct LinearAttention {
  static constexpr std::string_view name = "linear_attention";
  static constexpr Structure structure = Structure::Opaque;

  bool corrects;

  std::vector<TensorType> infer(Types inputs, Assertions& assertions) const;
  std::vector<Buffer> compute(loop::Builder& b, Buffers inputs, Types results) const;
  bool operator==(const LinearAttention&) const = default;
};

}  // namespace tilery::ops
