#include <algorithm>

#include "backend/inline_maps.h"
#include "expr/traverse.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery {
namespace {

using expr::Expr;
using expr::Op;
using loop::Block;
using loop::Schedule;
using loop::typical_count;

// In operations on data.
constexpr int kCheap = 4;
constexpr int kCostOfFunction = 16;
// Each stage of a softmax or a normalisation reads a row once.
constexpr double kMostRepeats = 4;
// Copies of copies would grow without bound.
constexpr size_t kMostLoads = 64;

int cost_of(const Expr& value) {
  int cost = 0;
  for_each_node(value, [&](const Expr& e) {
    const bool only_moves = e.operands().empty() || e.op() == Op::Load || e.op() == Op::IfThenElse;
    if (!only_moves && e.dtype() != DType::Index && e.dtype() != DType::Bool)
      cost += e.op() >= Op::Exp ? kCostOfFunction : 1;
  });
  return cost;
}

bool follows_reduction(const Schedule& schedule, const Block& block) {
  std::vector<expr::Buffer> sources = buffers_read_by(loop::Stmt{block});
  const std::vector<std::string> blocks = schedule.blocks();
  for (size_t i = 0; i < sources.size(); ++i) {
    if (!has(blocks, sources[i].name())) continue;
    const Block source = schedule.block(sources[i].name());
    if (source.combiner) return true;
    for (const expr::Buffer& earlier : buffers_read_by(loop::Stmt{source})) add_once(sources, earlier);
  }
  return false;
}

bool is_worth_inlining(const Schedule& schedule, const Block& map) {
  const size_t own_loads = loop::loads_in(map.value).size();
  // What lies between reductions, as in attention, must go if they are to share a grid.
  const bool is_cheap = cost_of(map.value) <= kCheap || follows_reduction(schedule, map);
  for (const std::string& name : schedule.readers(map.output.name())) {
    if (name.empty()) return false;
    const Block reader = schedule.block(name);
    const std::vector<Expr> loads = loop::loads_in(reader.value);
    const auto uses = std::ranges::count(loads, map.output, &Expr::buffer);
    if (own_loads > 1 && loads.size() + uses * own_loads > kMostLoads) return false;
    const double reads =
        static_cast<double>(uses) * typical_count(reader.spatial) * typical_count(reader.reduced);
    if (reads > kMostRepeats * typical_count(map.spatial) && !is_cheap) return false;
  }
  return true;
}

}  // namespace

void inline_maps(Schedule& schedule) {
  // Consumers first, so that each decision sees the blocks that will really do the reading.
  std::vector<std::string> names = schedule.blocks();
  std::ranges::reverse(names);
  for (const std::string& name : names) {
    const Block block = schedule.block(name);
    if (!block.combiner && schedule.is_movable(name) && is_worth_inlining(schedule, block))
      schedule.apply(loop::step::Inline{name});
  }
}

}  // namespace tilery
