// The steps that mark a loop, and lowering acts on the mark.
#include <algorithm>
#include <bit>

#include "expr/polynomial.h"
#include "loop/grid/product.h"
#include "loop/region.h"
#include "loop/schedule/primitives.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"

namespace tilery::loop {
namespace {

constexpr int kMostLanes = 256;
constexpr int64_t kMostAccumulators = 64;

// Of one statement, by all the unrolled loops around it.
constexpr int64_t kMostCopies = 4096;
constexpr int64_t kMostPanelsAhead = 1 << 16;
constexpr std::string_view kAutoUnroll = "auto_unroll_max_step";

bool is_parallel(const For* loop) { return std::holds_alternative<Parallel>(loop->kind); }
bool is_bound(const For* loop) { return std::holds_alternative<Bound>(loop->kind); }

// For each block in a loop, all the loops around it.
std::vector<std::vector<For*>> nests_through(const Location& location) {
  std::vector<std::vector<For*>> nests;
  for (const Location& block : locate_blocks(location.loop().body)) {
    nests.push_back(concatenated(concatenated(location.loops, {&location.loop()}), block.loops));
  }
  return nests;
}

void require_independent_iterations(const For& loop) {
  for_each_stmt(loop.body, [&](const Stmt& stmt) {
    if (const Block* block = stmt.as<Block>(); block && reduces_over(*block, loop))
      throw invalid_input("{} reduces over it", block->output.name());
  });
}

// The product of the largest extents of the loops that count, or `limit + 1` if that is less.
int64_t iterations_in(std::span<For* const> nest, const std::function<bool(const For*)>& counts,
                      int64_t limit) {
  expr::Analyzer analyzer;
  bind_loops(analyzer, nest);
  int64_t product = 1;
  for (const For* loop : nest) {
    if (counts(loop))
      product = std::min(product * std::clamp<int64_t>(largest_value(loop->extent, analyzer), 0, limit + 1),
                         limit + 1);
  }
  return product;
}

void require_lanes(int lanes) {
  if (lanes < 1 || lanes > kMostLanes || !std::has_single_bit(static_cast<unsigned>(lanes))) {
    throw invalid_input("lanes must be a power of two up to {}", kMostLanes);
  }
}

const Block& only_block_in(const For& loop) {
  if (loop.body.size() != 1 || !loop.body[0].as<Block>()) {
    throw invalid_input("{} must hold one block and nothing else", loop.variable.name());
  }
  return *loop.body[0].as<Block>();
}

// Whether `load`, which moves along `columns`, stays in its row when that loop is stretched to `width`.
bool is_padded(const Expr& load, const Expr& columns, int64_t width, expr::Analyzer& analyzer) {
  if (load.op() != expr::Op::Load || load.operands().empty()) return false;
  const Expr& last = load.operands().back();
  const auto leading = load.operands().first(load.operands().size() - 1);
  return std::ranges::none_of(leading, [&](const Expr& index) { return contains(index, columns); }) &&
         stride_of(last, columns) == Expr(1) &&
         analyzer.can_prove(less(substitute(last, {{columns, width - 1}}), load.buffer().shape().back()));
}

Tensorized::Padding padding_of(const Expr& load, const Expr& columns, int64_t vectors, int lanes,
                               expr::Analyzer& analyzer) {
  if (is_padded(load, columns, vectors * lanes, analyzer)) return Tensorized::Padding::Tile;
  const Expr lane = expr::variable("lane");
  analyzer.bind(lane, lanes);
  for (int64_t vector = 0; vector < vectors; ++vector) {
    const Expr part = analyzer.simplify(substitute(load, {{columns, lane + vector * lanes}}));
    if (!is_padded(part, lane, lanes, analyzer)) return Tensorized::Padding::None;
  }
  return Tensorized::Padding::Vector;
}

}  // namespace

void perform(Function& function, const step::Parallelize& step) {
  const Location location = locate_free_loop(function, step.loop);
  require_independent_iterations(location.loop());
  for (const std::vector<For*>& nest : nests_through(location)) {
    if (std::ranges::any_of(nest, is_parallel)) throw invalid_input("parallel loops do not nest");
    if (std::ranges::any_of(nest, is_bound)) throw invalid_input("a loop of its nest is bound to a grid");
  }
  location.loop().kind = Parallel{};
}

void perform(Function& function, const step::Bind& step) {
  const Location location = locate_free_loop(function, step.loop);
  For& loop = location.loop();
  if (step.axis == VirtualThread::kAxisName) {
    require_independent_iterations(loop);
    loop.kind = VirtualThread{};
    return;
  }
  if (!has(Bound::kAxisNames, step.axis))
    throw invalid_input("the axes are {}, and '{}'", comma_list(Bound::kAxisNames, in_quotes),
                        VirtualThread::kAxisName);
  const Bound wanted{position_of(Bound::kAxisNames, step.axis)};
  require_independent_iterations(loop);
  const auto bound_of = [&](const For* l) { return l == &loop ? &wanted : std::get_if<Bound>(&l->kind); };
  const auto is_thread = [&](const For* l) { return bound_of(l) && bound_of(l)->is_thread(); };
  for (const std::vector<For*>& nest : nests_through(location)) {
    if (std::ranges::any_of(nest, is_parallel)) throw invalid_input("a loop of its nest is parallel");
    bool is_in_thread = false;
    for (const For* other : nest) {
      if (!bound_of(other)) continue;
      if (other != &loop && bound_of(other)->axis == wanted.axis)
        throw invalid_input("{} has that axis already", other->variable.name());
      if (is_in_thread && !is_thread(other)) throw invalid_input("blocks cannot be inside threads");
      is_in_thread = is_thread(other);
    }
    if (iterations_in(nest, is_thread, kMostThreads) > kMostThreads)
      throw invalid_input("a block may then have more than {} threads", kMostThreads);
  }
  loop.kind = wanted;
}

void perform(Function& function, const step::Cooperate& step) {
  if (has_plain_loops(function)) throw invalid_input("the kernel has plain loops");
  std::vector<For*> heads;
  for (const std::string& name : concatenated(step.with, {step.block})) {
    const Location location = locate_untouched_block(function, name);
    if (!location.block().combiner) throw invalid_input("{} is no reduction", name);
    heads.push_back(location.loops.front());
  }
  check_tile(step.shape, describe_tile(function, step.block, step.with));
  for (For* head : heads) head->kind = Cooperative{step.block, step.shape};
}

void perform(Function& function, const step::Pragma& step) {
  if (const std::optional<Offloaded> offloaded = Offloaded::named(step.name)) {
    if (step.value != 0) throw invalid_input("it takes no value");
    For& head = locate_free_loop(function, step.loop).loop();
    only_block_in(*perfect_nest(head).back());
    head.kind = *offloaded;
    return;
  }
  For& loop = locate_loop(function.body, step.loop).loop();
  if (step.name != kAutoUnroll)
    throw invalid_input("the pragmas are '{}' and, for VTA, {}", kAutoUnroll,
                        comma_list(Offloaded::kNames, in_quotes));
  if (step.value < 0 || step.value > kMostUnrolled)
    throw invalid_input("its value must be from 0 to {}", kMostUnrolled);
  loop.auto_unroll = step.value;
}

void perform(Function& function, const step::Unroll& step) {
  const Location location = locate_free_loop(function, step.loop);
  For& loop = location.loop();
  const auto is_this = [&](const For* l) { return l == &loop; };
  const auto is_unrolled = [&](const For* l) {
    return is_this(l) || std::holds_alternative<Unrolled>(l->kind);
  };
  for (const std::vector<For*>& nest : nests_through(location)) {
    if (iterations_in(nest, is_this, kMostUnrolled) > kMostUnrolled)
      throw invalid_input("the extent may be more than {}", kMostUnrolled);
    if (iterations_in(nest, is_unrolled, kMostCopies) > kMostCopies)
      throw invalid_input("with the other unrolled loops, that makes more than {} copies", kMostCopies);
  }
  loop.kind = Unrolled{};
}

void perform(Function& function, const step::Vectorize& step) {
  For& loop = locate_free_loop(function, step.loop).loop();
  require_lanes(step.lanes);
  only_block_in(loop);
  loop.kind = Vectorized{step.lanes};
}

void perform(Function& function, const step::Tensorize& step) {
  const Location location = locate_free_loop(function, step.loop);
  require_lanes(step.lanes);
  const std::vector<For*> nest = perfect_nest(location.loop());
  const Block& block = only_block_in(*nest.back());
  if (block.combiner != Combiner::Sum || block.value.op() != expr::Op::Mul) {
    throw invalid_input("{} is not a sum of products", block.output.name());
  }
  bool is_shaped = nest.size() >= 3;
  for (size_t i = 0; i < nest.size(); ++i) {
    is_shaped &= reduces_over(block, *nest[i]) == (i + 2 < nest.size()) &&
                 std::holds_alternative<Serial>(nest[i]->kind);
  }
  if (!is_shaped)
    throw invalid_input("the nest must be serial, with reduction loops, then rows, then columns");

  expr::Analyzer analyzer;
  bind_loops(analyzer, location.loops);
  bind_loops(analyzer, nest);
  const For& rows = *nest[nest.size() - 2];
  const For& columns = *nest.back();
  const int64_t most_rows = largest_value(rows.extent, analyzer);
  const int64_t vectors = (largest_value(columns.extent, analyzer) - 1) / step.lanes + 1;
  if (contains(columns.extent, rows.variable) ||
      most_rows > kMostAccumulators / std::max<int64_t>(vectors, 1)) {
    throw invalid_input("the tile must be a rectangle of at most {} vectors", kMostAccumulators);
  }
  auto factor = [&](size_t i) {
    return analyzer.simplify(substitute(block.value.operand(i), bindings_of(block)));
  };
  if (contains(factor(0), columns.variable)) throw invalid_input("the first factor differs between columns");
  if (contains(factor(1), rows.variable)) throw invalid_input("the second factor differs between rows");
  location.loop().kind = Tensorized{
      .lanes = step.lanes,
      .padding = padding_of(without_cast(factor(1)), columns.variable, vectors, step.lanes, analyzer),
      .adds_to_result =
          std::ranges::any_of(location.loops, [&](const For* outer) { return reduces_over(block, *outer); })};
}

void perform(Function& function, const step::Prefetch& step) {
  const Location location = locate_loop(function.body, step.loop);
  auto* tile = std::get_if<Tensorized>(&location.loop().kind);
  if (!tile || tile->padding == Tensorized::Padding::None)
    throw invalid_input("{} is not a register tile over packed panels", step.loop);
  const auto across =
      std::ranges::find(location.loops, step.across, [](const For* l) { return l->variable.name(); });
  if (across == location.loops.end()) throw invalid_input("{} is not around the tile", step.across);
  if (step.panels_ahead < 1 || step.panels_ahead > kMostPanelsAhead)
    throw invalid_input("it can look from 1 to {} panels ahead", kMostPanelsAhead);
  tile->prefetch_part = (*across)->variable;
  tile->prefetch_parts = (*across)->extent;
  tile->panels_ahead = step.panels_ahead;
}

}  // namespace tilery::loop
