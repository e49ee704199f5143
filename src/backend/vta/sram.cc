#include "backend/vta/sram.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "loop/region.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::vta {
namespace {

using expr::Buffer;
using expr::Expr;
using loop::For;
using runtime::vta::Memory;
using Allocations = std::unordered_map<Buffer, Allocation>;

// Far past any buffer, and yet it cannot overflow.
constexpr int64_t kMostTiles = int64_t{1} << 40;

int64_t times(int64_t tiles, int64_t factor) {
  return factor > kMostTiles / std::max<int64_t>(tiles, 1) ? kMostTiles : tiles * factor;
}

// Those in each of whose iterations the tensor is computed anew.
std::span<For* const> loops_around(const loop::Storage& storage, const loop::Location& writer) {
  const auto own = std::ranges::find(writer.loops, storage.loop, &For::variable);
  return {writer.loops.begin(), own == writer.loops.end() ? writer.loops.begin() : own + 1};
}

// The tensor that an ALU block can overwrite: it alone reads that, and each element just once.
Buffer overwritten_by(const loop::Location& writer, const loop::Storage& storage, loop::Function& function,
                      const Allocations& earlier) {
  const loop::Block& block = writer.block();
  const std::vector<Expr> loads = loop::loads_in(block.value);
  if (block.combiner ||
      std::ranges::none_of(loads, [&](const Expr& e) { return earlier.contains(e.buffer()); }))
    return {};
  const AluChain chain = chain_of(block.value);
  if (!chain.first.defined()) return {};
  const Buffer& source = chain.first.buffer();
  expr::Analyzer analyzer;
  bind_axes(analyzer, block);
  const auto reads_again = [&](const AluChain::Step& step) {
    return step.operand.defined() && step.operand.buffer() == source;
  };
  // A split whose last piece overlaps the one before leaves a minimum in the binding.
  const auto may_repeat = [&](const loop::Axis& axis) {
    return any_node(axis.binding, [&](const Expr& e) {
      return e.op() == expr::Op::Min &&
             std::ranges::any_of(std::span(writer.loops).subspan(loops_around(storage, writer).size()),
                                 [&](const For* loop) { return contains(e, loop->variable); });
    });
  };
  const bool is_in_place =
      source.shape() == block.output.shape() &&
      analyzer.simplify(chain.first) == analyzer.simplify(source(variables_of(block.spatial))) &&
      earlier.at(source).storage.loop == storage.loop && locate_readers(function.body, source).size() == 1 &&
      std::ranges::none_of(chain.steps, reads_again) && std::ranges::none_of(block.spatial, may_repeat);
  return is_in_place ? source : Buffer();
}

struct Usage {
  int64_t tiles = 0;
  std::vector<std::string> users;
  std::string_view scope;
};

}  // namespace

Allocations allocate(loop::Function& function, const Memories& memories, const target::VtaTarget& target) {
  Allocations allocations;
  std::map<Memory, Usage> usages;
  for (const loop::Storage& storage : place_temporaries(function)) {
    const loop::Location writer = locate_block(function.body, storage.buffer.name());
    if (const Buffer source = overwritten_by(writer, storage, function, allocations); source.defined()) {
      allocations.emplace(storage.buffer, allocations.at(source));
      continue;
    }
    const Memory memory = memories.at(storage.buffer);
    Usage& usage = usages[memory];
    Allocation allocation{memory, usage.tiles, {}, storage};
    int64_t tiles = 1;
    for (const Expr& size : std::span(storage.shape).first(storage.shape.size() - 2))
      tiles = times(tiles, bounds(size).max);
    expr::Analyzer analyzer;
    bind_loops(analyzer, writer.loops);
    for (const For* loop : loops_around(storage, writer)) {
      if (!target.uses_virtual_threads || !std::holds_alternative<loop::VirtualThread>(loop->kind)) continue;
      allocation.threads.push_back({loop->variable, tiles});
      tiles = times(tiles, loop::largest_value(loop->extent, analyzer));
    }
    usage.tiles += tiles;
    usage.users.push_back(
        fmt::format("{} {}", storage.buffer.name(), tiles * target.config.element_bytes(memory)));
    usage.scope = loop::kMemoryScopeNames.at(static_cast<size_t>(storage.scope));
    allocations.emplace(storage.buffer, std::move(allocation));
  }
  for (const auto& [memory, usage] : usages) {
    if (usage.tiles <= target.config.depth(memory)) continue;
    const int64_t bytes = target.config.element_bytes(memory);
    throw invalid_input(
        "the schedule needs {} bytes of {} ({}), and its capacity is {} bytes; use smaller tiles",
        usage.tiles * bytes, usage.scope, fmt::join(usage.users, ", "), target.config.depth(memory) * bytes);
  }
  return allocations;
}

}  // namespace tilery::vta
