// Split, fuse and reorder: the same iterations, counted by other loops.
#include <algorithm>

#include "loop/schedule/primitives.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

struct Pieces {
  Expr count;
  Expr start;
  Expr length;
};

Pieces cut(const Expr& extent, const Expr& piece, const step::Split& step) {
  const Expr count = ceil_div(extent, step.factor);
  if (step.tail == step::Tail::Shrink || extent == 0)
    return {count, piece * step.factor, minimum(step.factor, extent - piece * step.factor)};
  if (step.tail == step::Tail::Overlap)
    return {count, minimum(piece * step.factor, extent - step.factor), step.factor};
  // The first `longer` pieces have one iteration more.
  const Expr shortest = floor_div(extent, count);
  const Expr longer = floor_mod(extent, count);
  return {count, piece * shortest + minimum(piece, longer),
          minimum(shortest + minimum(1, maximum(0, longer - piece)), step.factor)};
}

void require_repeatable(const Location& location, int64_t factor, expr::Analyzer& analyzer) {
  if (!analyzer.can_prove(less_equal(factor, location.loop().extent)))
    throw invalid_input("the extent may be less than the factor");
  for_each_stmt(location.loop().body, [](Stmt& stmt) {
    if (const Block* block = stmt.as<Block>(); block && block->combiner)
      throw invalid_input("{} would count some terms twice", block->output.name());
  });
}

void require_room_for_loop(const Location& location) {
  // Every walk over a function recurses once for each loop.
  constexpr size_t kDeepestNest = 128;
  for (const Location& inner : locate_all(location.loop().body, [](const Stmt&) { return true; })) {
    if (location.loops.size() + inner.loops.size() + 2 > kDeepestNest)
      throw invalid_input("loops nest at most {} deep", kDeepestNest);
  }
}

// The named loops as positions in the perfect nest that starts at the outermost of them.
struct Selection {
  std::vector<For*> nest;
  std::vector<size_t> positions;
};

Selection select_loops(Function& function, const std::vector<std::string>& names) {
  if (names.empty()) throw invalid_input("no loops are given");
  std::vector<Location> locations;
  locations.reserve(names.size());
  for (const std::string& name : names) locations.push_back(locate_free_loop(function, name));
  const auto outermost =
      std::ranges::min_element(locations, {}, [](const Location& l) { return l.loops.size(); });
  Selection selection{perfect_nest(outermost->loop())};
  for (size_t i = 0; i < names.size(); ++i) {
    const size_t position = position_of(selection.nest, &locations[i].loop());
    if (position == selection.nest.size())
      throw invalid_input("{} is not in a perfect nest with the others", names[i]);
    if (has(selection.positions, position)) throw invalid_input("{} is listed twice", names[i]);
    selection.positions.push_back(position);
  }
  return selection;
}

}  // namespace

void perform(Function& function, const step::Split& step) {
  const Location location = locate_free_loop(function, step.loop);
  require_piece_size(step.factor);
  require_room_for_loop(location);
  For& loop = location.loop();
  const Expr outer = expr::variable(outer_name(step));
  const Expr inner = expr::variable(inner_name(step));
  const Pieces pieces = cut(loop.extent, outer, step);

  expr::Analyzer analyzer;
  bind_loops(analyzer, location.loops);
  if (step.tail == step::Tail::Overlap) require_repeatable(location, step.factor, analyzer);
  analyzer.bind(outer, pieces.count);
  For inner_loop{inner, analyzer.simplify(pieces.length), Serial{}, std::move(loop.body)};
  // Not simplified: even a loop of one iteration must show in the binding, which says whether it reduces.
  substitute(inner_loop.body, {{loop.variable, pieces.start + inner}});
  loop = {outer, analyzer.simplify(pieces.count), Serial{}, {}, loop.auto_unroll};
  loop.body.push_back({std::move(inner_loop)});
}

void perform(Function& function, const step::Fuse& step) {
  auto [nest, positions] = select_loops(function, step.loops);
  nest.resize(positions.size());
  Shape extents;
  for (size_t i = 0; i < nest.size(); ++i) {
    if (positions[i] != i) throw invalid_input("the loops are not directly nested in this order");
    for (const For* outer : nest) {
      if (contains(nest[i]->extent, outer->variable)) {
        throw invalid_input("the extent of {} depends on {}", step.loops[i], outer->variable.name());
      }
    }
    extents.push_back(nest[i]->extent);
  }
  for_each_stmt(nest.back()->body, [&, &nest = nest](Stmt& stmt) {
    const Block* block = stmt.as<Block>();
    if (!block) return;
    const auto reducing =
        std::ranges::count_if(nest, [&](const For* loop) { return reduces_over(*block, *loop); });
    if (reducing != 0 && reducing != std::ssize(nest))
      throw invalid_input("some of the loops reduce and some do not");
  });

  For fused{expr::variable(fused_name(step)), simplify(element_count(extents)), Serial{},
            std::move(nest.back()->body)};
  const Indices parts = unflatten_index(fused.variable, extents);
  expr::Substitution replacements;
  for (size_t i = 0; i < nest.size(); ++i) replacements[nest[i]->variable] = parts[i];
  substitute(fused.body, replacements);
  for (const For* loop : nest) fused.auto_unroll = std::max(fused.auto_unroll, loop->auto_unroll);
  *nest.front() = std::move(fused);
}

void perform(Function& function, const step::Reorder& step) {
  const auto [nest, positions] = select_loops(function, step.loops);
  std::vector<size_t> slots = positions;
  std::ranges::sort(slots);
  std::vector<For> headers;
  for (size_t i = 0; i <= slots.back(); ++i) {
    const size_t slot = position_of(slots, i);
    const For& source = *nest[slot < slots.size() ? positions[slot] : i];
    headers.push_back({source.variable, source.extent, source.kind, {}, source.auto_unroll});
  }
  for (size_t outer = 0; outer < headers.size(); ++outer) {
    for (size_t inner = outer + 1; inner < headers.size(); ++inner) {
      if (contains(headers[outer].extent, headers[inner].variable)) {
        throw invalid_input("the extent of {} depends on {}", headers[outer].variable.name(),
                            headers[inner].variable.name());
      }
    }
  }
  for (size_t i = 0; i < headers.size(); ++i) {
    nest[i]->variable = headers[i].variable;
    nest[i]->extent = headers[i].extent;
    nest[i]->auto_unroll = headers[i].auto_unroll;
  }
}

}  // namespace tilery::loop
