// The checks that several primitives share.
#include <utility>

#include "loop/schedule/primitives.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::loop {

void require_piece_size(int64_t size) {
  // Index arithmetic on products of a few of these must not overflow.
  constexpr int64_t kLargest = int64_t{1} << 24;
  if (size < 1 || size > kLargest) throw invalid_input("the size of a piece must be from 1 to {}", kLargest);
}

bool heads_tile(const For& loop) {
  return std::holds_alternative<Tensorized>(loop.kind) || std::holds_alternative<Cooperative>(loop.kind);
}

bool is_untouched(const Location& location) {
  const Block& block = location.block();
  if (location.loops.size() != block.spatial.size() + block.reduced.size()) return false;
  for (size_t i = 0; i < location.loops.size(); ++i) {
    const For& loop = *location.loops[i];
    const Axis& axis = i < block.spatial.size() ? block.spatial[i] : block.reduced[i - block.spatial.size()];
    const bool is_original = axis.binding == loop.variable && axis.extent == loop.extent;
    if (!is_original || loop.body.size() != 1 || loop.auto_unroll > 0 ||
        !std::holds_alternative<Serial>(loop.kind))
      return false;
  }
  return true;
}

Location locate_free_loop(Function& function, const std::string& name) {
  Location location = locate_loop(function.body, name);
  if (!std::holds_alternative<Serial>(location.loop().kind))
    throw invalid_input("{} is no longer a serial loop", name);
  for (const For* outer : location.loops) {
    if (heads_tile(*outer)) throw invalid_input("{} is part of a register tile", name);
  }
  bool has_block = false;
  for_each_stmt(std::as_const(location.loop().body),
                [&](const Stmt& stmt) { has_block |= stmt.as<Block>() != nullptr; });
  if (!has_block) throw invalid_input("{} is a plain loop, which runs as written", name);
  return location;
}

Location locate_untouched_block(Function& function, const std::string& name) {
  Location location = locate_block(function.body, name);
  if (!is_untouched(location)) throw invalid_input("the loops of {} are already scheduled", name);
  return location;
}

void require_no_tile_reads(Function& function, const Buffer& buffer) {
  for (const Location& reader : locate_readers(function.body, buffer)) {
    for (const For* loop : reader.loops) {
      if (heads_tile(*loop)) throw invalid_input("a register tile reads it");
    }
  }
}

std::string_view obstacle_to_moving(const Function& function, const Location& block) {
  if (has(function.outputs, block.block().output)) return "it is an output";
  if (!is_untouched(block)) return "its loops are already scheduled";
  const std::vector<Buffer> sources = buffers_read_by(*block.stmt);
  for (const Location& store :
       locate_all(const_cast<Body&>(function.body), [](const Stmt& s) { return s.as<Store>() != nullptr; })) {
    const Buffer written = buffer_written_by(*store.stmt);
    if (written == block.block().output) return "plain loops also write it";
    if (store.root > block.root && has(sources, written)) return "what it reads is overwritten later";
  }
  return {};
}

}  // namespace tilery::loop
