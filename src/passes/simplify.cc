#include <algorithm>

#include "graph/pattern.h"
#include "graph/rewrite.h"
#include "ops/elementwise.h"
#include "ops/view.h"
#include "passes/passes.h"

namespace tilery::passes {
namespace {

using graph::Value;
using graph::pattern::any;
using graph::pattern::made_by;
using graph::pattern::made_by_either_order;
using graph::pattern::number;

// Each rule gives a replacement for `y`, or an undefined value.
using Rule = Value (*)(graph::Builder& g, const Value& y);

const Value& input_of(const Value& y) { return y.producer()->inputs[0]; }

// Not x + 0, which turns -0 into 0.
Value drop_neutral_operand(graph::Builder&, const Value& y) {
  Value x;
  bool is_neutral = made_by_either_order(ops::kMul, any(x), number(1))(y) ||
                    made_by(ops::kDiv, {any(x), number(1)})(y) ||
                    made_by(ops::kSub, {any(x), number(0)})(y) || made_by(ops::kPow, {any(x), number(1)})(y);
  return is_neutral && x.type() == y.type() ? x : Value();
}

Value multiply_for_square(graph::Builder& g, const Value& y) {
  Value x;
  return made_by(ops::kPow, {any(x), number(2)})(y) && x.type() == y.type() ? g.add(ops::kMul, {x, x})
                                                                            : Value();
}

Value drop_cast_to_same_type(graph::Builder&, const Value& y) {
  return graph::producer_as<ops::Cast>(y) && input_of(y).dtype() == y.dtype() ? input_of(y) : Value();
}

Value merge_reshapes(graph::Builder& g, const Value& y) {
  return graph::producer_as<ops::Reshape>(y) ? ops::reshape(g, input_of(y), y.shape()) : Value();
}

// Moving only axes of size 1 leaves the bytes as they are.
bool is_reshape_in_effect(const ops::Transpose& transpose, const graph::Shape& input) {
  graph::Axes moved = transpose.order;
  std::erase_if(moved, [&](int axis) { return input[axis] == 1; });
  return std::ranges::is_sorted(moved);
}

Value merge_transposes(graph::Builder& g, const Value& y) {
  const auto* outer = graph::producer_as<ops::Transpose>(y);
  if (!outer) return {};
  Value merged = ops::transpose(g, input_of(y), outer->order);
  const auto* left = graph::producer_as<ops::Transpose>(merged);
  if (left && is_reshape_in_effect(*left, input_of(merged).shape()))
    return ops::reshape(g, input_of(merged), y.shape());
  return merged;
}

constexpr Rule kRules[] = {drop_neutral_operand, multiply_for_square, drop_cast_to_same_type, merge_reshapes,
                           merge_transposes};

}  // namespace

void simplify(graph::Graph& graph) {
  graph::rewrite(graph, [](graph::Rewriter& g, const graph::Node& node) -> std::optional<graph::Values> {
    if (node.results.size() != 1) return std::nullopt;
    for (Rule rule : kRules) {
      if (Value simpler = rule(g, node.results[0]); simpler.defined()) return graph::Values{simpler};
    }
    return std::nullopt;
  });
}

}  // namespace tilery::passes
