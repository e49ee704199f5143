// Cache_read, cache_write, set_scope, rfactor and transform_layout: what is stored, and in which shape.
#include <algorithm>
#include <utility>

#include "loop/region.h"
#include "loop/schedule/primitives.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

void require_unused_name(const Function& function, const std::string& name) {
  bool is_used =
      std::ranges::any_of(function.inputs, [&](const Buffer& input) { return input.name() == name; });
  for_each_stmt(function.body, [&](const Stmt& stmt) {
    const Buffer written = buffer_written_by(stmt);
    is_used |= written.defined() && written.name() == name;
  });
  if (is_used) throw invalid_input("the name {} is taken", name);
}

Expr with_axes(const Expr& value, const std::vector<Axis>& axes, const Indices& replacements) {
  expr::Substitution substitution;
  for (size_t i = 0; i < axes.size(); ++i) substitution[axes[i].variable] = replacements[i];
  return substitute(value, substitution);
}

bool shares_a_variable(const Expr& a, const Expr& b) {
  bool is_shared = false;
  for_each_node(a, [&](const Expr& e) { is_shared |= e.op() == expr::Op::Variable && contains(b, e); });
  return is_shared;
}

// The block's loads may be safe only because it runs at all: x[0] in a loop over x. A copy that is made
// outside some of its loops must then be skipped if one of those is empty.
Expr guarded_outside(const Expr& operand, const std::vector<Axis>& inside, const std::vector<Axis>& outside) {
  expr::Analyzer analyzer;
  for (const Axis& axis : inside) analyzer.bind(axis.variable, axis.extent);
  bool is_safe = true;
  for (const Expr& load : loads_in(operand)) {
    for (size_t i = 0; i < load.operands().size(); ++i) {
      const Expr& index = load.operand(i);
      const Expr& size = load.buffer().shape()[i];
      const bool is_fixed = size.as_integer() > 0 && std::ranges::none_of(outside, [&](const Axis& axis) {
                              return shares_a_variable(index, axis.extent);
                            });
      is_safe &= is_fixed || analyzer.can_prove(less_equal(0, index) & less(index, size));
    }
  }
  Expr guarded = operand;
  for (const Axis& axis : outside) {
    if (!is_safe && !can_prove(less(0, axis.extent)))
      guarded = if_then_else(less(0, axis.extent), guarded, expr::cast(operand.dtype(), 0));
  }
  return guarded;
}

// A new shape for a buffer, with the index maps in both directions.
struct Layout {
  Shape shape;
  std::function<Indices(Indices)> from_old;
  std::function<Indices(Indices)> to_old;
  bool moves_elements = false;
};

void splice(std::vector<Expr>& list, size_t first, size_t count, const std::vector<Expr>& replacement) {
  list.insert(list.erase(list.begin() + first, list.begin() + first + count), replacement.begin(),
              replacement.end());
}

Layout layout_of(Shape shape, const step::MergeDimensions& change) {
  const size_t first = change.first;
  const size_t count = change.count;
  if (change.first < 0 || change.count < 0 || first + count > shape.size())
    throw invalid_input("there are no such dimensions");
  const Shape merged(shape.begin() + first, shape.begin() + first + count);
  splice(shape, first, count, {simplify(element_count(merged))});
  return {shape,
          [=](Indices at) {
            splice(at, first, count, {flatten_index(std::span(at).subspan(first, count), merged)});
            return at;
          },
          [=](Indices at) {
            splice(at, first, 1, unflatten_index(at[first], merged));
            return at;
          }};
}

Layout layout_of(Shape shape, const step::CutIntoPanels& change) {
  if (change.at < 0 || change.at >= std::ssize(shape)) throw invalid_input("there is no such dimension");
  require_piece_size(change.width);
  splice(shape, change.at, 0, {simplify(ceil_div(shape.back(), change.width))});
  shape.back() = change.width;
  return {shape,
          [=](Indices at) {
            splice(at, change.at, 0, {floor_div(at.back(), change.width)});
            at.back() = floor_mod(at.back(), change.width);
            return at;
          },
          [=](Indices at) {
            at.back() = at[change.at] * change.width + at.back();
            splice(at, change.at, 1, {});
            return at;
          },
          true};
}

// The reduction loops around a block that is alone in serial loops, of which the spatial ones are its own.
std::vector<For*> reduction_loops(const Location& location) {
  const Block& block = location.block();
  std::vector<For*> reducing;
  size_t spatial = 0;
  for (For* loop : location.loops) {
    if (loop->body.size() != 1)
      throw invalid_input("{} shares its loops with another block", block.output.name());
    if (!std::holds_alternative<Serial>(loop->kind) || loop->auto_unroll > 0)
      throw invalid_input("{} is no longer a plain serial loop", loop->variable.name());
    if (reduces_over(block, *loop)) {
      reducing.push_back(loop);
    } else if (spatial == block.spatial.size() || block.spatial[spatial++].binding != loop->variable) {
      throw invalid_input("the spatial loops of {} are already scheduled", block.output.name());
    }
  }
  return reducing;
}

// An extent that holds every iteration of a loop, whatever the loops around it do.
Expr widest_extent(const For& loop, std::span<For* const> nest, expr::Analyzer& analyzer) {
  if (std::ranges::none_of(nest, [&](const For* outer) { return contains(loop.extent, outer->variable); }))
    return loop.extent;
  const int64_t most = std::max<int64_t>(largest_value(loop.extent, analyzer), 0);
  if (most > INT32_MAX) throw invalid_input("the extent of {} has no bound", loop.variable.name());
  return most;
}

}  // namespace

void perform(Function& function, const step::RFactor& step) {
  For& factored = locate_free_loop(function, step.loop).loop();
  const Stmt& innermost = perfect_nest(factored).back()->body.back();
  if (!innermost.as<Block>() || !reduces_over(*innermost.as<Block>(), factored))
    throw invalid_input("it is not a reduction loop");
  const Location location = locate_block(function.body, innermost.as<Block>()->output.name());
  Block whole = location.block();
  const std::vector<For*> reducing = reduction_loops(location);
  const auto rank = std::ssize(whole.spatial) + 1;
  if (step.at < -rank || step.at >= rank) throw invalid_input("there is no such dimension");
  const size_t at = step.at < 0 ? step.at + rank : step.at;
  require_unused_name(function, partials_name(whole.output.name()));

  expr::Analyzer analyzer;
  bind_loops(analyzer, location.loops);
  Shape shape = whole.output.shape();
  Shape over;
  splice(shape, at, 0, {widest_extent(factored, reducing, analyzer)});
  for (const For* loop : reducing) {
    if (loop != &factored) over.push_back(widest_extent(*loop, reducing, analyzer));
  }
  Block partials{Buffer(partials_name(whole.output.name()), whole.output.dtype(), shape),
                 make_axes('i', shape), make_axes('k', over), over.empty() ? std::nullopt : whole.combiner};

  // The last piece of a split may be short, and the rest of it then contributes nothing.
  expr::Substitution counters;
  Expr is_inside = expr::boolean(true);
  auto other = partials.reduced.begin();
  for (const For* loop : reducing) {
    const Axis& axis = loop == &factored ? partials.spatial[at] : *other++;
    counters[loop->variable] = axis.variable;
    is_inside = is_inside & less(axis.variable, substitute(loop->extent, counters));
  }
  Indices position = variables_of(partials.spatial);
  splice(position, at, 1, {});
  Indices terms;
  for (const Axis& axis : whole.reduced) terms.push_back(substitute(axis.binding, counters));
  partials.value = if_then_else(
      is_inside, with_axes(with_axes(whole.value, whole.spatial, position), whole.reduced, terms),
      identity_of(*whole.combiner, whole.output.dtype()));

  whole.reduced = make_axes('k', {shape[at]});
  position = variables_of(whole.spatial);
  splice(position, at, 0, {whole.reduced[0].variable});
  whole.value = partials.output(position);
  function.body[location.root] = loop_nest(std::move(whole));
  function.body.insert(function.body.begin() + location.root, loop_nest(std::move(partials)));
  simplify_blocks(function.body);
}

void perform(Function& function, const step::CacheRead& step) {
  const Location location = locate_untouched_block(function, step.block);
  Block& block = location.block();
  const bool is_load = block.value.op() == expr::Op::Load;
  std::vector<Expr> operands(block.value.operands().begin(), block.value.operands().end());
  if (is_load) operands = {block.value};
  const bool is_eager = block.value.op() != expr::Op::IfThenElse;
  if (step.operand < 0 || step.operand >= std::ssize(operands) || !is_eager) {
    throw invalid_input("the block's value has no such operand that is always evaluated");
  }
  require_unused_name(function, cache_name(step));
  const DType wanted = operands[step.operand].dtype();
  Expr operand = operands[step.operand];
  if (step.before_cast && operand.op() == expr::Op::Cast) operand = Expr(operand.operand(0));

  std::vector<Axis> axes = block.spatial;
  axes.insert(axes.end() - (axes.empty() ? 0 : 1), block.reduced.begin(), block.reduced.end());
  const auto left =
      std::ranges::stable_partition(axes, [&](const Axis& axis) { return contains(operand, axis.variable); });
  const std::vector<Axis> unused(left.begin(), left.end());
  axes.erase(left.begin(), left.end());
  Block cache{Buffer(cache_name(step), operand.dtype(), extents_of(axes)), make_axes('i', extents_of(axes))};
  cache.value = with_axes(guarded_outside(operand, axes, unused), axes, variables_of(cache.spatial));
  operands[step.operand] = cast(wanted, cache.output(variables_of(axes)));
  cache.scope = step.scope;
  block.value = is_load ? operands[0] : with_operands(block.value, std::move(operands));
  function.body.insert(function.body.begin() + location.root, loop_nest(std::move(cache)));
}

void perform(Function& function, const step::CacheWrite& step) {
  const Location location = locate_untouched_block(function, step.block);
  require_unused_name(function, cache_name(step));
  Block cache = location.block();
  Block copy{cache.output, make_axes('i', cache.output.shape())};
  cache.output = Buffer(cache_name(step), copy.output.dtype(), copy.output.shape());
  copy.value = cache.output(variables_of(copy.spatial));
  copy.scope = std::exchange(cache.scope, step.scope);
  function.body[location.root] = loop_nest(std::move(copy));
  function.body.insert(function.body.begin() + location.root, loop_nest(std::move(cache)));
  simplify_blocks(function.body);
}

void perform(Function& function, const step::SetScope& step) {
  Block& block = locate_block(function.body, step.block).block();
  if (has(function.outputs, block.output)) throw invalid_input("it is an output; use cache_write");
  block.scope = step.scope;
}

void perform(Function& function, const step::TransformLayout& step) {
  const Location location = locate_untouched_block(function, step.block);
  const Block old = location.block();  // NOLINT(performance-unnecessary-copy-initialization): it is replaced
  const Layout layout =
      std::visit([&](const auto& change) { return layout_of(old.output.shape(), change); }, step.change);
  if (layout.moves_elements && has(function.outputs, old.output))
    throw invalid_input("an output keeps its layout");
  for_each_stmt(std::as_const(function.body), [&](const Stmt& stmt) {
    if (stmt.as<Store>() && stmt.as<Store>()->buffer == old.output)
      throw invalid_input("plain loops also write it");
  });
  if (layout.moves_elements) require_no_tile_reads(function, old.output);

  Block block = old;
  block.output = Buffer(step.block, old.output.dtype(), layout.shape);
  block.spatial = make_axes('i', layout.shape);
  const Indices old_position = layout.to_old(variables_of(block.spatial));
  block.value = with_axes(old.value, old.spatial, old_position);
  if (layout.moves_elements) {
    block.value = if_then_else(less(old_position.back(), old.output.shape().back()), block.value,
                               expr::integer(block.value.dtype(), 0));
  }
  std::ranges::replace(function.outputs, old.output, block.output);
  replace_loads(function.body, old.output,
                [&](const Indices& at) { return block.output(layout.from_old(at)); });
  function.body[location.root] = loop_nest(std::move(block));
  simplify_blocks(function.body);
}

}  // namespace tilery::loop
