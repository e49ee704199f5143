#include "loop/walk.h"

#include <algorithm>

#include "expr/polynomial.h"
#include "support/error.h"
#include "support/lists.h"
#include "support/overloaded.h"

namespace tilery::loop {

void expand_loops(Body& body, const LoopExpansion& expand, expr::Analyzer& analyzer) {
  Body expanded;
  for (Stmt& stmt : body) {
    if (For* loop = stmt.as<For>()) {
      if (std::optional<Body> replacement = expand(*loop, analyzer)) {
        std::ranges::move(*replacement, std::back_inserter(expanded));
        continue;
      }
      analyzer.bind(loop->variable, loop->extent);
    }
    for (Body* inner : bodies_of(stmt)) expand_loops(*inner, expand, analyzer);
    expanded.push_back(std::move(stmt));
  }
  body = std::move(expanded);
}

std::vector<Body*> bodies_of(Stmt& stmt) {
  if (auto* loop = stmt.as<For>()) return {&loop->body};
  if (auto* loop = stmt.as<While>()) return {&loop->body};
  if (auto* branch = stmt.as<If>()) return {&branch->then_body, &branch->else_body};
  return {};
}

std::vector<const Body*> bodies_of(const Stmt& stmt) {
  const std::vector<Body*> bodies = bodies_of(const_cast<Stmt&>(stmt));
  return {bodies.begin(), bodies.end()};
}

std::vector<Expr*> exprs_of(Stmt& stmt) {
  std::vector<Expr*> exprs;
  std::visit(
      Overloaded{[&](Block& block) {
                   for (Axis& axis : block.spatial) exprs.push_back(&axis.binding);
                   for (Axis& axis : block.reduced) exprs.push_back(&axis.binding);
                   exprs.push_back(&block.value);
                 },
                 [&](For& loop) {
                   exprs = {&loop.extent};
                   if (auto* tile = std::get_if<Tensorized>(&loop.kind))
                     exprs.insert(exprs.end(), {&tile->prefetch_part, &tile->prefetch_parts});
                 },
                 [&](While& loop) { exprs = {&loop.condition}; },
                 [&](If& branch) { exprs = {&branch.condition}; }, [&](Let& let) { exprs = {&let.value}; },
                 [&](Store& store) {
                   for (Expr& index : store.indices) exprs.push_back(&index);
                   exprs.insert(exprs.end(), {&store.value, &store.mask});
                 },
                 [&](Allocate& allocation) { exprs = {&allocation.scratch_offset}; },
                 [&](Prefetch& prefetch) { exprs = {&prefetch.index}; },
                 [&](Call& call) {
                   for (Expr& place : call.places) exprs.push_back(&place);
                   for (Expr& dim : call.dims) exprs.push_back(&dim);
                   exprs.push_back(&call.scratch);
                 },
                 [&](Intrinsic& call) {
                   for (Expr& place : call.places) exprs.push_back(&place);
                 }},
      stmt.node);
  std::erase_if(exprs, [](const Expr* e) { return !e->defined(); });
  return exprs;
}

std::vector<Expr> exprs_of(const Stmt& stmt) {
  std::vector<Expr> exprs;
  for (const Expr* e : exprs_of(const_cast<Stmt&>(stmt))) exprs.push_back(*e);
  return exprs;
}

void for_each_stmt(Body& body, const std::function<void(Stmt&)>& visit) {
  for (Stmt& stmt : body) {
    visit(stmt);
    for (Body* inner : bodies_of(stmt)) for_each_stmt(*inner, visit);
  }
}

void for_each_stmt(const Body& body, const std::function<void(const Stmt&)>& visit) {
  for_each_stmt(const_cast<Body&>(body), [&](Stmt& stmt) { visit(stmt); });
}

void expand_loops(Body& body, const LoopExpansion& expand) {
  expr::Analyzer analyzer;
  expand_loops(body, expand, analyzer);
}

void map_exprs(Body& body, const std::function<Expr(const Expr&)>& change) {
  for_each_stmt(body, [&](Stmt& stmt) {
    for (Expr* e : exprs_of(stmt)) *e = change(*e);
  });
}

void substitute(Body& body, const expr::Substitution& replacements) {
  map_exprs(body, [&](const Expr& e) { return expr::substitute(e, replacements); });
}

void replace_loads(Body& body, const Buffer& buffer, const std::function<Expr(const Indices&)>& replacement) {
  map_exprs(body, [&](const Expr& root) {
    return rewrite(root, [&](const Expr& e) {
      if (e.op() != expr::Op::Load || e.buffer() != buffer) return e;
      return replacement(Indices(e.operands().begin(), e.operands().end()));
    });
  });
}

std::vector<Expr> loads_in(const Expr& e) {
  std::vector<Expr> loads;
  for_each_node(e, [&](const Expr& node) {
    if (node.op() == expr::Op::Load || node.op() == expr::Op::MaskedLoad) loads.push_back(node);
  });
  return loads;
}

Expr without_cast(const Expr& e) { return e.op() == expr::Op::Cast ? e.operand(0) : e; }

Expr with_flat_loads(const Expr& value, expr::Analyzer& analyzer) {
  return analyzer.simplify(rewrite(value, [](const Expr& e) {
    if (e.op() != expr::Op::Load) return e;
    const Buffer& buffer = e.buffer();
    return Buffer(buffer.name(), buffer.dtype(),
                  {element_count(buffer.shape())})({flatten_index(e.operands(), buffer.shape())});
  }));
}

int contiguity(const Expr& flat_value, const Expr& variable) {
  int score = 0;
  for (const Expr& load : loads_in(flat_value)) {
    if (contains(load, variable)) score += stride_of(load.operand(0), variable) == Expr(1) ? 1 : -1;
  }
  return score;
}

std::vector<Buffer> buffers_read_by(const Stmt& stmt) {
  std::vector<Buffer> buffers;
  for (const Expr& e : exprs_of(stmt)) {
    for (const Expr& load : loads_in(e)) add_once(buffers, load.buffer());
  }
  return buffers;
}

Buffer buffer_written_by(const Stmt& stmt) {
  if (const auto* block = stmt.as<Block>()) return block->output;
  if (const auto* store = stmt.as<Store>()) return store->buffer;
  if (const auto* call = stmt.as<Intrinsic>(); call && !call->places.empty()) return call->places[0].buffer();
  return {};
}

bool reduces_over(const Block& block, const For& loop) {
  return std::ranges::any_of(block.reduced,
                             [&](const Axis& axis) { return contains(axis.binding, loop.variable); });
}

bool is_thread_loop(const For& loop) {
  const auto* bound = std::get_if<Bound>(&loop.kind);
  return bound && bound->is_thread();
}

bool has_plain_loops(const Function& function) {
  bool found = false;
  for_each_stmt(function.body, [&](const Stmt& stmt) { found |= !stmt.as<Block>() && !stmt.as<For>(); });
  return found;
}

expr::Substitution bindings_of(const Block& block) {
  expr::Substitution bindings;
  for (const Axis& axis : block.spatial) bindings[axis.variable] = axis.binding;
  for (const Axis& axis : block.reduced) bindings[axis.variable] = axis.binding;
  return bindings;
}

void bind_axes(expr::Analyzer& analyzer, const Block& block) {
  for (const Axis& axis : block.spatial) analyzer.bind(axis.variable, axis.extent);
  for (const Axis& axis : block.reduced) analyzer.bind(axis.variable, axis.extent);
}

void simplify_blocks(Body& body) {
  for_each_stmt(body, [](Stmt& stmt) {
    Block* block = stmt.as<Block>();
    if (!block) return;
    expr::Analyzer analyzer;
    bind_axes(analyzer, *block);
    block->value = analyzer.simplify(block->value);
  });
}

Stmt loop_nest(Block block) {
  std::vector<For> loops;
  for (std::vector<Axis>* axes : {&block.spatial, &block.reduced}) {
    for (Axis& axis : *axes) {
      axis.binding = expr::variable(block.output.name() + "." + axis.variable.name());
      loops.push_back({axis.binding, axis.extent});
    }
  }
  Stmt nest{std::move(block)};
  for (size_t i = loops.size(); i-- > 0;) {
    loops[i].body.push_back(std::move(nest));
    nest = {std::move(loops[i])};
  }
  return nest;
}

std::vector<Axis> make_axes(char letter, const Shape& extents) {
  std::vector<Axis> axes;
  for (const Expr& extent : extents)
    axes.push_back({expr::variable(fmt::format("{}{}", letter, axes.size())), extent});
  return axes;
}

Indices variables_of(const std::vector<Axis>& axes) {
  Indices variables;
  for (const Axis& axis : axes) variables.push_back(axis.variable);
  return variables;
}

Shape extents_of(const std::vector<Axis>& axes) {
  Shape extents;
  for (const Axis& axis : axes) extents.push_back(axis.extent);
  return extents;
}

}  // namespace tilery::loop
