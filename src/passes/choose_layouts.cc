// A node that changes layout is wrapped in transposes. The one after it is "pending": a consumer that can
// work in the new layout reads what is behind it and is followed by a pending transpose of its own. So only
// the consumers that need the original layout keep a transpose alive.
#include <algorithm>
#include <unordered_set>

#include "graph/rewrite.h"
#include "ops/conv.h"
#include "ops/pool.h"
#include "ops/view.h"
#include "passes/passes.h"

namespace tilery::passes {
namespace {

using graph::Axes;
using graph::Node;
using graph::Operator;
using graph::Value;
using graph::Values;

Axes channels_last_order(int rank) {
  Axes order = ops::axis_range(0, rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

template <class Definition, class... Others>
std::optional<Operator> with_channels_last(const Operator& op) {
  if (const auto* found = op.as<Definition>(); found && !found->window.channels_last) {
    Definition changed = *found;
    changed.window.channels_last = true;
    return changed;
  }
  if constexpr (sizeof...(Others) > 0) return with_channels_last<Others...>(op);
  return std::nullopt;
}

class LayoutChooser {
 public:
  explicit LayoutChooser(const graph::Backend& backend) : backend_(backend) {}

  std::optional<Values> visit(graph::Builder& g, const Node& node) {
    std::optional<Operator> windowed =
        with_channels_last<ops::Conv, ops::MaxPool, ops::AveragePool, ops::SumPool>(node.op);
    if (windowed && backend_.wants_channels_last(node)) {
      Values inputs = node.inputs;
      inputs[0] = ops::transpose(g, inputs[0], channels_last_order(inputs[0].rank()));
      return add_pending(g, *windowed, inputs);
    }
    // A model may itself work channels-last between its convolutions. Of rank 3, this could be either way.
    const auto* transpose = node.op.as<ops::Transpose>();
    if (transpose && transpose->order.size() > 3 &&
        ops::inverse_of(transpose->order) == channels_last_order(node.results[0].rank())) {
      pending_.insert(node.results[0]);
      return std::nullopt;
    }
    return follow_inputs(g, node);
  }

 private:
  std::optional<Values> follow_inputs(graph::Builder& g, const Node& node) {
    if (node.results.size() != 1) return std::nullopt;
    int rank = node.results[0].rank();
    auto leads = [&](const Value& input) { return input.rank() == rank && pending_.contains(input); };
    if (std::ranges::none_of(node.inputs, leads)) return std::nullopt;

    Axes order = channels_last_order(rank);
    std::optional<Operator> permuted = node.op.permuted(order);
    if (!permuted) return std::nullopt;
    Values inputs = node.inputs;
    for (Value& input : inputs) {
      if (input.rank() > 0) input = ops::transpose(g, ops::raise_rank(g, input, rank), order);
    }
    return add_pending(g, *permuted, inputs);
  }

  Values add_pending(graph::Builder& g, const Operator& op, const Values& inputs) {
    Value result = g.add(op, inputs);
    Value restored = g.add(ops::Transpose{ops::inverse_of(channels_last_order(result.rank()))}, {result});
    pending_.insert(restored);
    return {restored};
  }

  const graph::Backend& backend_;
  std::unordered_set<Value> pending_;
};

}  // namespace

void choose_layouts(graph::Graph& graph, const graph::Backend& backend) {
  LayoutChooser chooser(backend);
  graph::rewrite(graph, [&](graph::Rewriter& g, const Node& node) { return chooser.visit(g, node); });
}

}  // namespace tilery::passes
