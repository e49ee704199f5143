// Inline, compute_at and precompute: where a block is computed.
#include <algorithm>

#include "loop/region.h"
#include "loop/schedule/primitives.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

Location locate_movable_block(Function& function, const std::string& name) {
  Location location = locate_block(function.body, name);
  if (const std::string_view obstacle = obstacle_to_moving(function, location); !obstacle.empty()) {
    throw invalid_input("{}", obstacle);
  }
  return location;
}

Stmt take_root(Function& function, size_t root) {
  Stmt nest = std::move(function.body[root]);
  function.body.erase(function.body.begin() + root);
  return nest;
}

// A block that is alone in its own loops, inside the first `depth` loops around it.
struct Placed {
  Location location;
  size_t depth;

  For& own_loop(size_t axis) const { return *location.loops[depth + axis]; }
};

Placed locate_placed_block(Function& function, const std::string& name) {
  const Location location = locate_block(function.body, name);
  const Block& block = location.block();
  const size_t rank = block.spatial.size() + block.reduced.size();
  if (location.loops.size() <= rank) return {locate_movable_block(function, name), 0};
  const Placed placed{location, location.loops.size() - rank};
  // Only compute_at puts a block beside others in a loop.
  bool is_as_placed = location.loops[placed.depth - 1]->body.size() > 1;
  for (size_t i = 0; i < rank; ++i) {
    const For& loop = placed.own_loop(i);
    const Axis& axis = i < block.spatial.size() ? block.spatial[i] : block.reduced[i - block.spatial.size()];
    is_as_placed &= loop.body.size() == 1 && std::holds_alternative<Serial>(loop.kind) &&
                    loop.auto_unroll == 0 && loop.variable.name() == name + "." + axis.variable.name() &&
                    contains(axis.binding, loop.variable);
  }
  if (!is_as_placed) throw invalid_input("its loops are already scheduled");
  return placed;
}

// The indices along one dimension that a block is computed for where it is now.
Span span_computed(const Placed& placed, size_t d) {
  const For& loop = placed.own_loop(d);
  const Expr first = substitute(placed.location.block().spatial[d].binding, {{loop.variable, 0}});
  return {first, first + loop.extent - 1};
}

// What one load of a reader touches in one dimension, while the loops deeper than `depth` run. It lies within
// `limit`, beyond which the block's own producers may have nothing.
Span span_read(const Location& reader, size_t depth, const Expr& index, const Expr& size, const Span& limit) {
  const Block& block = reader.block();
  expr::Analyzer analyzer;
  bind_axes(analyzer, block);
  bind_loops(analyzer, reader.loops);
  const std::optional<Span> span =
      span_of(substitute(index, bindings_of(block)), std::span(reader.loops).subspan(depth), analyzer);
  if (!span) return limit;
  if (span->is_tight && analyzer.can_prove(less_equal(0, index) & less(index, size))) return *span;
  // The load may be guarded, and the span may be too wide.
  return {maximum(span->first, limit.first), minimum(span->last, limit.last)};
}

std::vector<Span> region_read(const Placed& source, const std::vector<Location>& readers, size_t depth) {
  const Buffer& buffer = source.location.block().output;
  std::vector<Span> region(buffer.rank());
  for (const Location& reader : readers) {
    for (const Expr& load : loads_in(reader.block().value)) {
      if (load.buffer() != buffer) continue;
      for (size_t d = 0; d < region.size(); ++d) {
        const Span span =
            span_read(reader, depth, load.operand(d), buffer.shape()[d], span_computed(source, d));
        Span& all = region[d];
        all = all.first.defined() ? Span{minimum(all.first, span.first), maximum(all.last, span.last)} : span;
      }
    }
  }
  return region;
}

// The statement of `body`, which is `depth` loops deep, that is or holds what was located.
Body::iterator nest_of(Body& body, size_t depth, const Location& inside) {
  const For* nest = inside.loops.size() > depth ? inside.loops[depth] : nullptr;
  return std::ranges::find_if(body, [&](Stmt& s) { return nest ? s.as<For>() == nest : &s == inside.stmt; });
}

}  // namespace

void perform(Function& function, const step::Inline& step) {
  const Location location = locate_movable_block(function, step.block);
  if (location.block().combiner) throw invalid_input("it is a reduction");
  require_no_tile_reads(function, location.block().output);
  const Block block = std::move(location.block());
  take_root(function, location.root);
  replace_loads(function.body, block.output, [&](const Indices& at) {
    expr::Substitution arguments;
    for (size_t i = 0; i < at.size(); ++i) arguments[block.spatial[i].variable] = at[i];
    return substitute(block.value, arguments);
  });
  simplify_blocks(function.body);
}

void perform(Function& function, const step::ComputeAt& step) {
  const Placed source = locate_placed_block(function, step.block);
  Location target = locate_loop(function.body, step.loop);
  For& loop = target.loop();
  target.loops.push_back(&loop);
  for (const For* outer : target.loops) {
    if (std::holds_alternative<Offloaded>(outer->kind))
      throw invalid_input("{} is already one of VTA's instructions", outer->variable.name());
    if (heads_tile(*outer) || std::holds_alternative<Vectorized>(outer->kind)) {
      throw invalid_input("{} runs on vectors", outer->variable.name());
    }
  }
  For* home = source.depth > 0 ? source.location.loops[source.depth - 1] : nullptr;
  if (home && (home == &loop || !has(target.loops, home))) throw invalid_input("it can only move inwards");
  Block& block = source.location.block();
  if (source.location.loops.size() > source.depth && has(target.loops, &source.own_loop(0)))
    throw invalid_input("that is one of its own loops");
  const std::vector<Location> readers = locate_readers(function.body, block.output);
  if (readers.empty()) throw invalid_input("nothing reads it");
  for (const Location& reader : readers) {
    if (!reader.stmt->as<Block>()) throw invalid_input("plain loops read it");
    if (!has(reader.loops, &loop))
      throw invalid_input("{} reads it outside that loop", reader.block().output.name());
  }

  const std::vector<Span> region = region_read(source, readers, target.loops.size());
  expr::Analyzer analyzer;
  bind_loops(analyzer, target.loops);
  for (size_t d = 0; d < region.size(); ++d) {
    source.own_loop(d).extent = analyzer.simplify(maximum(region[d].last - region[d].first + 1, 0));
    block.spatial[d].binding = analyzer.simplify(region[d].first) + source.own_loop(d).variable;
  }

  Body& old_body = home ? home->body : function.body;
  const auto nest = nest_of(old_body, source.depth, source.location);
  loop.body.insert(nest_of(loop.body, target.loops.size(), readers.front()), std::move(*nest));
  old_body.erase(nest);
}

Function extract(Function& function, const step::Precompute& step) {
  const Location location = locate_movable_block(function, step.block);
  const Block& block = location.block();
  Function extracted{step.block, buffers_read_by(*location.stmt), {block.output}};
  for (const Buffer& source : extracted.inputs) {
    if (!has(function.constants, source)) throw invalid_input("{} is not constant", source.name());
  }
  for (const Expr& dim : function.dims) {
    auto uses_dim = [&](const For* loop) { return contains(loop->extent, dim); };
    if (contains(block.value, dim) || std::ranges::any_of(location.loops, uses_dim)) {
      throw invalid_input("it depends on the dimension {}", dim.name());
    }
  }
  extracted.body.push_back(take_root(function, location.root));
  for (std::vector<Buffer>* list : {&function.inputs, &function.constants}) {
    std::erase_if(*list, [&](const Buffer& input) {
      return has(extracted.inputs, input) && locate_readers(function.body, input).empty();
    });
    list->push_back(extracted.outputs.front());
  }
  return extracted;
}

}  // namespace tilery::loop
