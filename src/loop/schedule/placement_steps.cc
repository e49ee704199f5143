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

// What one load of a reader touches in one dimension, while the loops deeper than `depth` run.
Span span_read(const Location& reader, size_t depth, const Expr& index, const Expr& size) {
  const Block& block = reader.block();
  expr::Analyzer analyzer;
  bind_axes(analyzer, block);
  bind_loops(analyzer, reader.loops);
  const std::optional<Span> span =
      span_of(substitute(index, bindings_of(block)), std::span(reader.loops).subspan(depth), analyzer);
  if (!span) return {0, size - 1};
  if (span->is_tight && analyzer.can_prove(less_equal(0, index) & less(index, size))) return *span;
  // The load may be guarded, and the span may be too wide.
  return {maximum(span->first, 0), minimum(span->last, size - 1)};
}

std::vector<Span> region_read(const Buffer& buffer, const std::vector<Location>& readers, size_t depth) {
  std::vector<Span> region(buffer.rank());
  for (const Location& reader : readers) {
    for (const Expr& load : loads_in(reader.block().value)) {
      if (load.buffer() != buffer) continue;
      for (size_t d = 0; d < region.size(); ++d) {
        const Span span = span_read(reader, depth, load.operand(d), buffer.shape()[d]);
        Span& all = region[d];
        all = all.first.defined() ? Span{minimum(all.first, span.first), maximum(all.last, span.last)} : span;
      }
    }
  }
  return region;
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
  const Location source = locate_movable_block(function, step.block);
  Location target = locate_loop(function.body, step.loop);
  For& loop = target.loop();
  target.loops.push_back(&loop);
  for (const For* outer : target.loops) {
    if (std::holds_alternative<Tensorized>(outer->kind) || std::holds_alternative<Vectorized>(outer->kind)) {
      throw invalid_input("{} runs on vectors", outer->variable.name());
    }
  }
  Block& block = source.block();
  const std::vector<Location> readers = locate_readers(function.body, block.output);
  if (readers.empty()) throw invalid_input("nothing reads it");
  for (const Location& reader : readers) {
    if (!reader.stmt->as<Block>()) throw invalid_input("plain loops read it");
    if (!has(reader.loops, &loop))
      throw invalid_input("{} reads it outside that loop", reader.block().output.name());
  }

  const std::vector<Span> region = region_read(block.output, readers, target.loops.size());
  expr::Analyzer analyzer;
  bind_loops(analyzer, target.loops);
  for (size_t d = 0; d < region.size(); ++d) {
    source.loops[d]->extent = analyzer.simplify(maximum(region[d].last - region[d].first + 1, 0));
    block.spatial[d].binding = analyzer.simplify(region[d].first) + source.loops[d]->variable;
  }

  const Location& first = readers.front();
  const For* first_nest =
      first.loops.size() > target.loops.size() ? first.loops[target.loops.size()] : nullptr;
  const auto before = std::ranges::find_if(
      loop.body, [&](Stmt& s) { return first_nest ? s.as<For>() == first_nest : &s == first.stmt; });
  loop.body.insert(before, std::move(function.body[source.root]));
  take_root(function, source.root);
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
