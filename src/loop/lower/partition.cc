#include "loop/lower/partition.h"

#include "expr/polynomial.h"
#include "loop/region.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

using expr::Op;

// With more than a copy's work in it, a second loop costs more to compile than the choice does to run.
constexpr size_t kMostNodesRepeated = 24;

// The one choice that every iteration makes. With several, each would double the loops.
Expr only_choice_in(const Expr& value) {
  std::vector<Expr> choices;
  std::vector<Expr> nodes{value};
  for (size_t i = 0; i < nodes.size(); ++i) {
    const Expr node = nodes[i];
    if (nodes.size() > kMostNodesRepeated) return {};
    if (node.op() == Op::IfThenElse) {
      choices.push_back(node);
    } else if (node.op() != Op::Load) {
      for (const Expr& operand : node.operands()) add_once(nodes, operand);
    }
  }
  return choices.size() == 1 && loads_in(choices[0].operand(0)).empty() ? choices[0] : Expr();
}

// The first iteration at which a comparison has changed, and what it is before that.
struct Turn {
  Expr iteration;
  bool starts_true;
};

std::optional<Turn> turn_of(const Expr& comparison, const Expr& variable, expr::Analyzer& analyzer) {
  const bool is_order = comparison.op() == Op::Less || comparison.op() == Op::LessEqual;
  if (!is_order || comparison.operand(0).dtype() != DType::Index) return std::nullopt;
  // The comparison is `margin > 0`.
  const Expr margin = analyzer.simplify(comparison.operand(1) - comparison.operand(0) +
                                        (comparison.op() == Op::Less ? 0 : 1));
  const std::optional<Expr> stride = stride_of(margin, variable);
  const Expr at_start = substitute(margin, {{variable, 0}});
  if (stride == Expr(-1)) return Turn{at_start, true};
  if (stride == Expr(1)) return Turn{1 - at_start, false};
  return std::nullopt;
}

// One of the conditions that must all hold: one that the loop does not change, if there is any.
Expr condition_to_decide(const Expr& condition, const Expr& variable) {
  if (condition.op() != Op::And || !contains(condition, variable)) return condition;
  const Expr first = condition_to_decide(condition.operand(0), variable);
  return contains(first, variable) ? condition_to_decide(condition.operand(1), variable) : first;
}

}  // namespace

std::optional<Body> specialize_extent(const For& loop, expr::Analyzer& analyzer) {
  if (loop.extent.as_integer()) return std::nullopt;
  const auto extents = possible_values(loop.extent, analyzer);
  if (!extents || extents->empty() || extents->size() > 2) return std::nullopt;
  auto with_extent = [&](int64_t extent) { return Stmt{For{loop.variable, extent, loop.kind, loop.body}}; };
  if (extents->size() == 1) return Body{with_extent(extents->front())};
  return Body{{If{
      equal(loop.extent, extents->back()), {with_extent(extents->back())}, {with_extent(extents->front())}}}};
}

std::optional<Body> partition(const For& loop, expr::Analyzer& analyzer) {
  const Store& store = *loop.body.at(0).as<Store>();
  const Expr choice = only_choice_in(store.value);
  if (!choice.defined()) return std::nullopt;
  const Expr condition = condition_to_decide(choice.operand(0), loop.variable);

  auto part = [&](bool holds, const Expr& first, const Expr& count) {
    const Expr decided = holds ? substitute(store.value, {{condition, expr::boolean(true)}})
                               : substitute(store.value, {{choice, choice.operand(2)}});
    For copy{expr::variable(loop.variable.name()),
             analyzer.simplify(count),
             loop.kind,
             {{Store{store.buffer, store.indices, decided}}}};
    substitute(copy.body, {{loop.variable, copy.variable + first}});
    analyzer.bind(copy.variable, copy.extent);
    map_exprs(copy.body, [&](const Expr& e) { return analyzer.simplify(e); });
    return Stmt{std::move(copy)};
  };
  if (!contains(condition, loop.variable))
    return Body{{If{condition, {part(true, 0, loop.extent)}, {part(false, 0, loop.extent)}}}};

  analyzer.bind(loop.variable, loop.extent);
  const std::optional<Turn> turn = turn_of(condition, loop.variable, analyzer);
  if (!turn) return std::nullopt;
  const Expr cut = analyzer.simplify(minimum(maximum(turn->iteration, 0), maximum(loop.extent, 0)));
  // Cuts that are not constant would grow with each nested choice.
  const bool is_nested =
      any_node(choice, [&](const Expr& e) { return e.op() == Op::IfThenElse && e != choice; });
  if (is_nested && !cut.as_integer()) return std::nullopt;
  return Body{part(turn->starts_true, 0, cut), part(!turn->starts_true, cut, loop.extent - cut)};
}

}  // namespace tilery::loop
