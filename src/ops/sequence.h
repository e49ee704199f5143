// Sequences of tensors, as compositions of ordinary operators. See support/role.h for their run-time form.
#pragma once

#include <functional>

#include "ops/common.h"

namespace tilery::ops {

class Sequence {
 public:
  // While its length and every position used are known, a sequence is just a list of values, and costs
  // nothing.
  Sequence(DType dtype, graph::Values items);
  // `rank` is what its tensors are expected to have; taking out one of another rank fails the run.
  Sequence(Value elements, Value layout, std::optional<int> rank);

  DType dtype() const { return dtype_; }
  std::optional<int> rank() const { return rank_; }
  Expr length() const;
  // The elements and the layout.
  graph::Values packed(graph::Builder& g) const;

  // A negative position counts from the end, and one out of range fails the run.
  Value at(graph::Builder& g, const Expr& position) const;
  Sequence insert(graph::Builder& g, const Expr& position, const Value& item) const;
  Sequence erase(graph::Builder& g, const Expr& position) const;

  // Joins the tensors along one of their axes, or along a new one.
  Value concat(graph::Builder& g, int axis) const;
  Value stack(graph::Builder& g, int axis) const;

  // One sequence for each of the values that `items` gives, which it is asked for at 0, 1, ..., length - 1.
  using Generator = std::function<graph::Values(graph::Builder&, const Expr& position)>;
  static std::vector<Sequence> generate(graph::Builder& g, const Expr& length,
                                        const std::vector<DType>& dtypes, const Generator& items);

 private:
  Sequence replace(graph::Builder& g, const Expr& first, const Expr& count, const graph::Values& items) const;

  DType dtype_;
  std::optional<int> rank_;
  std::optional<graph::Values> items_;
  Value elements_;
  Value layout_;
};

}  // namespace tilery::ops
