#include "loop/lower/storage.h"

#include <algorithm>
#include <utility>

#include "loop/region.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::loop {
namespace {

// A bound beyond this comes only from the limit on dimensions, and the whole axis is shorter.
constexpr int64_t kLongestPiece = int64_t{1} << 31;

Storage whole(const Buffer& buffer) {
  return {buffer, {}, false, Indices(buffer.rank(), 0), buffer.shape(), buffer.shape()};
}

size_t shared_depth(const Location& writer, const std::vector<Location>& readers) {
  auto is_shared = [&](const For* loop) {
    return !reduces_over(writer.block(), *loop) &&
           std::ranges::all_of(readers, [&](const Location& r) { return has(r.loops, loop); });
  };
  return std::ranges::find_if_not(writer.loops, is_shared) - writer.loops.begin();
}

Storage place_block(const Location& writer, const std::vector<Location>& readers) {
  const Block& block = writer.block();
  Storage storage = whole(block.output);
  storage.scope = block.scope;
  const size_t depth = readers.empty() ? 0 : shared_depth(writer, readers);
  if (depth == 0) return storage;
  const auto outer = std::span(writer.loops).first(depth);
  storage.loop = outer.back()->variable;
  storage.is_per_worker = std::ranges::any_of(
      outer, [](const For* l) { return std::holds_alternative<Parallel>(l->kind) || is_thread_loop(*l); });

  expr::Analyzer analyzer;
  bind_loops(analyzer, writer.loops);
  for (size_t d = 0; d < block.spatial.size(); ++d) {
    const std::optional<Span> span =
        span_of(block.spatial[d].binding, std::span(writer.loops).subspan(depth), analyzer);
    if (!span) continue;
    const Expr used = analyzer.simplify(maximum(span->last - span->first + 1, 0));
    Expr extent = used;
    if (std::ranges::any_of(outer, [&](const For* loop) { return contains(extent, loop->variable); })) {
      const int64_t most = largest_value(extent, analyzer);
      if (most >= analyzer.bounds(storage.shape[d]).max) continue;
      extent = most;
    }
    if (analyzer.bounds(extent).min > kLongestPiece && !storage.shape[d].as_integer()) continue;
    storage.origin[d] = span->first;
    storage.shape[d] = extent;
    storage.used[d] = used;
  }
  return storage;
}

}  // namespace

std::vector<Storage> place_temporaries(Function& function) {
  std::vector<Buffer> placed = function.inputs;
  placed.insert(placed.end(), function.outputs.begin(), function.outputs.end());
  for_each_stmt(std::as_const(function.body), [&](const Stmt& stmt) {
    if (const auto* allocation = stmt.as<Allocate>()) placed.push_back(allocation->buffer);
  });
  std::vector<Storage> temporaries;
  for (const Location& writer :
       locate_all(function.body, [](const Stmt& s) { return buffer_written_by(s).defined(); })) {
    const Buffer buffer = buffer_written_by(*writer.stmt);
    if (has(placed, buffer)) continue;
    placed.push_back(buffer);
    temporaries.push_back(writer.stmt->as<Block>()
                              ? place_block(writer, locate_readers(function.body, buffer))
                              : whole(buffer));
  }
  return temporaries;
}

}  // namespace tilery::loop
