// Cache_read, cache_write and transform_layout: what is stored, and in which shape.
#include <algorithm>
#include <utility>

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
  if (change.width < 1) throw invalid_input("the width must be positive");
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

}  // namespace

void perform(Function& function, const step::CacheRead& step) {
  const Location location = locate_untouched_block(function, step.block);
  Block& block = location.block();
  const bool is_eager = block.value.op() != expr::Op::IfThenElse;
  if (step.operand < 0 || step.operand >= std::ssize(block.value.operands()) || !is_eager) {
    throw invalid_input("the block's value has no such operand that is always evaluated");
  }
  require_unused_name(function, cache_name(step));
  std::vector<Expr> operands(block.value.operands().begin(), block.value.operands().end());
  Expr& operand = operands[step.operand];

  std::vector<Axis> axes = block.spatial;
  axes.insert(axes.end() - (axes.empty() ? 0 : 1), block.reduced.begin(), block.reduced.end());
  std::erase_if(axes, [&](const Axis& axis) { return !contains(operand, axis.variable); });
  Block cache{Buffer(cache_name(step), operand.dtype(), extents_of(axes)), make_axes('i', extents_of(axes))};
  cache.value = with_axes(operand, axes, variables_of(cache.spatial));
  operand = cache.output(variables_of(axes));
  block.value = with_operands(block.value, std::move(operands));
  function.body.insert(function.body.begin() + location.root, loop_nest(std::move(cache)));
}

void perform(Function& function, const step::CacheWrite& step) {
  const Location location = locate_untouched_block(function, step.block);
  require_unused_name(function, cache_name(step));
  Block cache = location.block();
  Block copy{cache.output, make_axes('i', cache.output.shape())};
  cache.output = Buffer(cache_name(step), copy.output.dtype(), copy.output.shape());
  copy.value = cache.output(variables_of(copy.spatial));
  function.body[location.root] = loop_nest(std::move(copy));
  function.body.insert(function.body.begin() + location.root, loop_nest(std::move(cache)));
  simplify_blocks(function.body);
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
