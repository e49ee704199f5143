#pragma once

#include "ops/common.h"

namespace tilery::ops {

// Combines the elements along `axes`, which are sorted and have size 1 in the result.
struct Reduce {
  static constexpr Structure structure = Structure::Reduction;
  enum class Kind { Sum, Mean, Product, Min, Max };

  Reduce(Kind kind, Axes axes);

  std::string_view name;
  Kind kind;
  Axes axes;

  std::string attributes() const { return "axes=" + graph::to_string(axes); }
  TensorType infer(Types inputs, Assertions& assertions) const;
  Buffer compute(loop::Builder& b, Buffers inputs, const TensorType& result) const;
  Axes reduced_axes() const { return axes; }
  Reduce permuted(const Axes& order) const { return {kind, moved_axes(axes, order)}; }
  bool operator==(const Reduce&) const = default;
};

// Adds a node only if there are axes.
Value reduce(graph::Builder& g, Reduce::Kind kind, const Value& x, const Axes& axes);

// log(sum(exp(x))), without overflow.
Value log_sum_exp(graph::Builder& g, const Value& x, const Axes& axes);

// The first or last position, as int64, of the Min or Max along an axis. NaN beats every number, as in NumPy.
Value position_of_extreme(graph::Builder& g, Reduce::Kind extreme, const Value& x, int axis, bool last);

}  // namespace tilery::ops
