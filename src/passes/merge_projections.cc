#include <algorithm>
#include <unordered_map>

#include "graph/rewrite.h"
#include "ops/elementwise.h"
#include "ops/extend.h"
#include "ops/matmul.h"
#include "ops/view.h"
#include "passes/passes.h"
#include "support/lists.h"

namespace tilery::passes {
namespace {

using graph::Node;
using graph::Value;
using graph::Values;

constexpr size_t kMostSiblings = 8;

// x times constant weights, perhaps plus a constant bias.
struct Projection {
  const Node* product;
  const Node* last;
  Value bias;

  const Value& weights() const { return product->inputs[1]; }
};

using Consumers = std::unordered_map<Value, std::vector<const Node*>>;

const Node* only_consumer(const Node& node, const Consumers& consumers) {
  const auto found = consumers.find(node.results[0]);
  return found != consumers.end() && found->second.size() == 1 ? found->second[0] : nullptr;
}

// Only where a reshape splits the result into heads: that fuses with the slice, and is no epilogue to lose.
std::optional<Projection> as_projection(const Node& node, const Consumers& consumers) {
  if (node.op != ops::MatMul{} || node.derives_weights || !node.inputs[1].storage() ||
      node.inputs[1].rank() != 2)
    return std::nullopt;
  Projection projection{&node, &node};
  const Node* next = only_consumer(node, consumers);
  if (next && next->op == ops::kAdd) {
    const Value& other = next->inputs[next->inputs[0] == node.results[0] ? 1 : 0];
    if (!other.storage() || other.shape() != graph::Shape{node.inputs[1].shape()[1]}) return std::nullopt;
    projection = {&node, next, other};
    next = only_consumer(*next, consumers);
  }
  return next && next->op.as<ops::Reshape>() ? std::optional(projection) : std::nullopt;
}

// The siblings' results, as slices of one product.
Values merge(graph::Rewriter& g, const std::vector<Projection>& siblings, const Value& x) {
  std::vector<std::string> sources;
  Values weights;
  Values biases;
  for (const Projection& sibling : siblings) {
    weights.push_back(sibling.weights());
    if (sibling.bias.defined()) biases.push_back(sibling.bias);
    add_each_once(sources, concatenated(sibling.product->sources, sibling.last->sources));
  }
  g.set_sources(sources);
  Value all = g.add(ops::MatMul{}, {x, ops::concat(g, weights, 1)});
  if (!biases.empty()) all = g.add(ops::kAdd, {all, ops::concat(g, biases, 0)});

  g.set_sources({});
  Values parts;
  ops::Slice part = ops::Slice::whole(all.shape());
  part.runs.back().size = 0;
  for (const Projection& sibling : siblings) {
    ops::Slice::Run& columns = part.runs.back();
    columns = {columns.start + columns.size, sibling.weights().shape()[1]};
    parts.push_back(ops::slice(g, all, part));
  }
  return parts;
}

}  // namespace

void merge_projections(graph::Graph& graph, const Pins& pins) {
  Consumers consumers;
  for (const auto& node : graph.nodes) {
    for (const Value& input : node->inputs) consumers[input].push_back(node.get());
  }
  for (const graph::NamedValue& output : graph.outputs) consumers[output.value].push_back(nullptr);

  struct Family {
    std::vector<Projection> siblings;
    Values results;
  };
  std::unordered_map<Value, Family> by_input;
  std::unordered_map<const Node*, std::pair<Family*, size_t>> places;
  for (const auto& node : graph.nodes) {
    const std::optional<Projection> projection = as_projection(*node, consumers);
    if (!projection || (pins.of(*projection->last) && pins.of(*projection->last) != pins.of(*node))) continue;
    Family& family = by_input[node->inputs[0]];
    // Adding a bias of zero would turn -0 into 0.
    const bool is_alike =
        family.siblings.empty() || (family.siblings[0].bias.defined() == projection->bias.defined() &&
                                    pins.of(*family.siblings[0].product) == pins.of(*node));
    if (!is_alike || family.siblings.size() == kMostSiblings) continue;
    places[projection->last] = {&family, family.siblings.size()};
    family.siblings.push_back(*projection);
  }

  graph::rewrite(graph, [&](graph::Rewriter& g, const Node& node) -> std::optional<Values> {
    const auto found = places.find(&node);
    if (found == places.end() || found->second.first->siblings.size() < 2) return std::nullopt;
    auto [family, position] = found->second;
    if (family->results.empty())
      family->results = merge(g, family->siblings, family->siblings[position].product->inputs[0]);
    return Values{family->results[position]};
  });
}

}  // namespace tilery::passes
