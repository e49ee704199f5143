#include "graph/subgraph.h"

#include <numeric>
#include <set>

#include "expr/traverse.h"
#include "loop/ir.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::graph {
namespace {

class ValueMap {
 public:
  // One that was never set stands for itself.
  Values operator[](Values values) const {
    for (Value& value : values) {
      if (const auto found = map_.find(value); found != map_.end()) value = found->second;
    }
    return values;
  }

  void set(const Values& from, const Values& to) {
    TILERY_ASSERT(types_of(from) == types_of(to));
    for (size_t i = 0; i < from.size(); ++i) map_[from[i]] = to[i];
  }

 private:
  std::unordered_map<Value, Value> map_;
};

void copy_derivations(const Dataflow& flow, const Values& inputs, Builder& g, ValueMap& values) {
  std::set<const Node*> found;
  for (Values pending = inputs; !pending.empty();) {
    const Value value = pending.back();
    pending.pop_back();
    if (value.is_weight() && value.producer() && found.insert(value.producer()).second)
      pending = concatenated(std::move(pending), value.producer()->inputs);
  }
  for (const int i : flow.set_of(std::vector(found.begin(), found.end())))
    values.set(flow.node(i).results, g.add_node(flow.node(i).op, values[flow.node(i).inputs]));
}

// Each set takes the place of its last node, unless a reader must then wait for it. Returns those places.
std::vector<int> order_of(const Dataflow& flow, const std::vector<int>& place_of) {
  std::vector<std::vector<int>> readers(flow.size());
  std::vector<int> awaited(flow.size());
  for (int i = 0; i < flow.size(); ++i) {
    for (const int reader : flow.readers_of(i)) {
      if (reader == Dataflow::kCaller || place_of[reader] == place_of[i]) continue;
      readers[place_of[i]].push_back(place_of[reader]);
      ++awaited[place_of[reader]];
    }
  }
  std::set<int> ready;
  for (const int place : place_of) {
    if (awaited[place] == 0) ready.insert(place);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    for (const int reader : readers[order.emplace_back(ready.extract(ready.begin()).value())]) {
      if (--awaited[reader] == 0) ready.insert(reader);
    }
  }
  TILERY_ASSERT(std::ranges::count(awaited, 0) == flow.size());
  return order;
}

}  // namespace

Emitter copier_of(const Dataflow& flow, const NodeSet& nodes) {
  std::vector<const Node*> originals;
  for (const int i : nodes) originals.push_back(&flow.node(i));
  return [originals, border = flow.border_of(nodes)](Builder& g, const Values& inputs) {
    ValueMap values;
    values.set(border.inputs, inputs);
    for (const Node* node : originals) {
      if (!g.sources().empty()) g.set_sources(node->sources);
      values.set(node->results, g.add_node(node->op, values[node->inputs]));
    }
    return values[border.outputs];
  };
}

Graph extract(const Dataflow& flow, const NodeSet& nodes, const Emitter& emit) {
  Graph graph{.name = "region"};
  Builder g(graph);
  for (const int i : nodes) {
    for (const Expr& dim : function_of(flow.node(i)).dims) add_once(graph.dims, dim);
  }
  const auto add_input = [&](TensorType type) {
    return g.input(fmt::format("x{}", graph.inputs.size()), std::move(type));
  };
  for (const Expr& dim : graph.dims) add_input({DType::UInt8, {dim}});

  const Border border = flow.border_of(nodes);
  ValueMap values;
  copy_derivations(flow, border.inputs, g, values);
  for (const Value& input : border.inputs) {
    if (!input.is_weight()) values.set({input}, {add_input(input.type())});
  }
  for (const Value& output : (emit ? emit : copier_of(flow, nodes))(g, values[border.inputs]))
    g.output(fmt::format("y{}", graph.outputs.size()), output);
  return graph;
}

void replace(Graph& graph, std::span<const Replacement> replacements) {
  const Dataflow flow(graph);
  std::vector<int> place_of(flow.size());
  std::iota(place_of.begin(), place_of.end(), 0);
  std::unordered_map<int, std::pair<const Replacement*, Border>> at_place;
  for (const Replacement& replacement : replacements) {
    for (const int i : replacement.nodes) place_of[i] = replacement.nodes.back();
    at_place[replacement.nodes.back()] = {&replacement, flow.border_of(replacement.nodes)};
  }
  const std::vector<int> order = order_of(flow, place_of);

  std::vector<std::unique_ptr<Node>> old = std::exchange(graph.nodes, {});
  Builder g(graph);
  ValueMap values;
  for (const int place : order) {
    if (!at_place.contains(place)) {
      const Values results = old[place]->results;
      old[place]->inputs = values[old[place]->inputs];
      values.set(results, g.append(std::move(old[place])));
      continue;
    }
    const auto& [replacement, border] = at_place[place];
    std::vector<std::string> sources;
    for (const int i : replacement->nodes) add_each_once(sources, old[i]->sources);
    g.set_sources(sources);
    values.set(border.outputs, replacement->emit(g, values[border.inputs]));
  }
  for (NamedValue& output : graph.outputs) output.value = values[{output.value}][0];
}

}  // namespace tilery::graph
