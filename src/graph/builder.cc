#include "graph/builder.h"

#include <algorithm>

#include "graph/elements.h"
#include "graph/fold.h"
#include "support/error.h"

namespace tilery::graph {

Expr Builder::dimension(std::string name, expr::Interval range) {
  return graph_.dims.emplace_back(expr::dimension(std::move(name), range));
}

Value Builder::input(std::string name, TensorType type) {
  check_limits(type.shape);
  Value value({.type = std::move(type)});
  graph_.inputs.push_back({std::move(name), value});
  return value;
}

void Builder::output(std::string name, Value value) {
  graph_.outputs.push_back({std::move(name), std::move(value)});
}

Value Builder::add(Operator op, Values inputs) {
  Values results = add_node(std::move(op), std::move(inputs));
  TILERY_ASSERT(results.size() == 1);
  return results[0];
}

Values Builder::add_node(Operator op, Values inputs, std::vector<Graph> regions) {
  std::unique_ptr<Node> node = make_node(std::move(op), std::move(inputs));
  node->regions = std::move(regions);
  return append(std::move(node));
}

Value Builder::add_unfolded(Operator op, Values inputs) {
  return graph_.nodes.emplace_back(make_node(std::move(op), std::move(inputs)))->results.at(0);
}

Values Builder::append(std::unique_ptr<Node>&& node) {
  if (std::optional<Values> folded = fold(*this, *node)) return *folded;
  node->derives_weights = can_derive_weights(*node);
  return graph_.nodes.emplace_back(std::move(node))->results;
}

Value Builder::elements(TensorType type, std::vector<Expr> elements) {
  for (Expr& element : elements) element = expr::cast(type.dtype, element);
  if (std::ranges::all_of(elements, [](const Expr& e) { return e.op() == expr::Op::Constant; })) {
    return constant(std::move(type), elements);
  }
  return add_unfolded(Elements{std::move(type), std::move(elements)}, {});
}

void Builder::require(const Expr& condition, std::string message) {
  Assertions assertions;
  assertions.require(condition, std::move(message));
  keep(assertions);
}

std::unique_ptr<Node> Builder::make_node(Operator op, Values inputs) {
  Assertions assertions;
  std::vector<TensorType> types = op.infer(types_of(inputs), assertions);
  keep(assertions);

  auto node =
      std::make_unique<Node>(Node{.op = std::move(op), .inputs = std::move(inputs), .sources = sources_});
  for (TensorType& type : types) {
    type.shape = canonical(std::move(type.shape));
    check_limits(type.shape);
    node->results.push_back(Value({.type = std::move(type), .producer = node.get()}));
  }
  return node;
}

void Builder::keep(const Assertions& assertions) {
  for (Assertion assertion : assertions.undecided()) {
    if (!sources_.empty())
      assertion.message = fmt::format("node '{}': {}", sources_.front(), assertion.message);
    graph_.assertions.push_back(std::move(assertion));
  }
}

}  // namespace tilery::graph
