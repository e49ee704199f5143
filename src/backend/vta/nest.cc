#include "backend/vta/nest.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "backend/vta/boards.h"
#include "expr/polynomial.h"
#include "expr/printer.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::vta {
namespace {

using expr::Buffer;
using expr::Expr;
using expr::Op;
using loop::For;
using loop::Offloaded;
using runtime::vta::AluOp;
using runtime::vta::Config;
using runtime::vta::Memory;
using runtime::vta::Opcode;

std::string_view scope_name(Memory memory) {
  const auto scope = memory == Memory::Input    ? loop::MemoryScope::Input
                     : memory == Memory::Weight ? loop::MemoryScope::Weight
                                                : loop::MemoryScope::Accumulator;
  return loop::kMemoryScopeNames.at(static_cast<size_t>(scope));
}

class Reader {
 public:
  Reader(const loop::Location& location, const loop::Function& function, const Memories& memories,
         const Config& config)
      : location_(location),
        block_(location.block()),
        function_(function),
        memories_(memories),
        config_(config) {
    bind_axes(analyzer_, block_);
    bind_loops(analyzer_, location.loops);
  }

  Nest read() && {
    const auto marked = std::ranges::find_if(
        location_.loops, [](const For* l) { return std::holds_alternative<Offloaded>(l->kind); });
    if (marked == location_.loops.end() || block_.spatial.size() < 2)
      throw invalid_input("on VTA it must be made of tiles, and have one of the pragmas {}",
                          fmt::join(Offloaded::kNames, ", "));
    const Offloaded mark = std::get<Offloaded>((*marked)->kind);
    if (block_.combiner.has_value() != (mark.kind == Offloaded::Kind::Gemm))
      throw invalid_input("a sum of products takes the intrinsic gemm, and nothing else does");
    tile_axes_ = {&block_.spatial[block_.spatial.size() - 2], &block_.spatial.back()};
    Nest nest{.is_mock = mark.is_mock, .result = access(result(), rows(), columns())};
    switch (mark.kind) {
      case Offloaded::Kind::Dma:
        nest.action = memories_.contains(block_.output) ? read_load() : read_store();
        break;
      case Offloaded::Kind::Gemm: nest.action = read_gemm(); break;
      case Offloaded::Kind::Alu: nest.action = read_alu(); break;
    }
    sort_loops(nest);
    nest.checks = checks_;
    return nest;
  }

 private:
  Expr result() const { return block_.output(variables_of(block_.spatial)); }
  const loop::Axis& rows() const { return *tile_axes_[0]; }
  const loop::Axis& columns() const { return *tile_axes_[1]; }

  bool is_along(const Expr& index, const loop::Axis& axis) {
    return analyzer_.simplify(index - axis.variable) == 0;
  }

  // For what says which tile, and so is the same all over one.
  Expr in_loop_terms(const Expr& e) {
    const Expr plain = analyzer_.simplify(rewrite(e, [&](const Expr& part) {
      if (part.op() != Op::Checked) return part;
      checks_.push_back(in_loop_terms(part.operand(0)));
      return part.operand(1);
    }));
    const auto moves = [&](const loop::Axis* axis) { return contains(plain, axis->variable); };
    if (std::ranges::any_of(tile_axes_, moves) || !loop::loads_in(plain).empty())
      throw invalid_input("{} depends on data, or on the position within a tile", to_string(plain));
    return analyzer_.simplify(substitute(plain, bindings_of(block_)));
  }

  Access access(const Expr& load, const loop::Axis& row, const loop::Axis& column) {
    const std::span<const Expr> indices = load.operands();
    if (indices.size() < 2 || !is_along(indices[indices.size() - 2], row) ||
        !is_along(indices.back(), column) ||
        !std::ranges::equal(std::span(load.buffer().shape()).last(2),
                            std::array{row.extent, column.extent})) {
      throw invalid_input("{} must be read a whole tile at a time, at [..., {}, {}]", load.buffer().name(),
                          row.variable.name(), column.variable.name());
    }
    Access found{load.buffer()};
    for (const Expr& index : indices.first(indices.size() - 2))
      indices_.push_back(found.tile.emplace_back(in_loop_terms(index)));
    return found;
  }

  void require_tiles(const Buffer& buffer, Memory memory) const {
    const int64_t height = memory == Memory::Weight ? config_.block() : config_.batch();
    const int64_t bits = 8 * config_.element_bytes(memory) / (height * config_.block());
    if (name_of(buffer.dtype()) != fmt::format("int{}", bits) || buffer.rank() < 2 ||
        buffer.shape()[buffer.rank() - 2] != height || buffer.shape().back() != config_.block()) {
      throw invalid_input("{} is {}{}, but this design needs int{}[..., {}, {}] there", buffer.name(),
                          name_of(buffer.dtype()), expr::to_string(buffer.shape()), bits, height,
                          config_.block());
    }
  }

  bool is_in(const Expr& load, Memory memory) const {
    return load.op() == Op::Load && memories_.contains(load.buffer()) &&
           memories_.at(load.buffer()) == memory;
  }

  Expr require_in(const Expr& load, Memory memory) const {
    if (!is_in(load, memory)) {
      throw invalid_input("{} must be a tensor in the scope {}",
                          load.op() == Op::Load ? load.buffer().name() : to_string(load), scope_name(memory));
    }
    require_tiles(load.buffer(), memory);
    return load;
  }

  Access accumulator(const Expr& load) {
    return access(require_in(load, Memory::Accumulator), rows(), columns());
  }

  void require_extended_alu(std::string_view what) const {
    if (!has_extended_alu(config_)) throw invalid_input("the board '{}' cannot {}", config_.board, what);
  }

  Copy read_load() {
    Copy copy{Opcode::Load, memories_.at(block_.output), access(result(), rows(), columns())};
    require_tiles(block_.output, copy.memory);
    // A conversion may stand outside the choice or inside it.
    Expr source = loop::without_cast(block_.value);
    while ((source.op() == Op::IfThenElse || source.op() == Op::Select) &&
           (source.operand(1).as_integer() == 0 || source.operand(2).as_integer() == 0)) {
      const bool loads_if_true = source.operand(2).as_integer() == 0;
      copy.is_data = copy.is_data & in_loop_terms(loads_if_true ? source.operand(0) : ~source.operand(0));
      const Expr chosen = source.operand(loads_if_true ? 1 : 2);
      source = source.dtype() == block_.output.dtype() ? loop::without_cast(chosen) : chosen;
    }
    if (source.op() != Op::Load || !has(function_.inputs, source.buffer()))
      throw invalid_input("DMA loads an input of the kernel, perhaps padded with zeros, and not {}",
                          to_string(block_.value));
    if (copy.memory == Memory::Accumulator && source.dtype() == DType::Int8) {
      require_extended_alu("load bytes into the accumulator");
      copy.memory = Memory::Accumulator8;
    }
    require_tiles(source.buffer(), copy.memory);
    copy.dram = access(source, rows(), columns());
    return copy;
  }

  Copy read_store() {
    if (!has(function_.outputs, block_.output))
      throw invalid_input("it is no output, so on VTA it needs one of the three buffers' scopes");
    require_tiles(block_.output, Memory::Output);
    return {Opcode::Store, Memory::Output, accumulator(loop::without_cast(block_.value)),
            access(result(), rows(), columns())};
  }

  Gemm read_gemm() {
    require_in(result(), Memory::Accumulator);
    if (block_.combiner != loop::Combiner::Sum || block_.value.op() != Op::Mul)
      throw invalid_input("it is not a sum of products");
    Expr input = loop::without_cast(block_.value.operand(0)),
         weights = loop::without_cast(block_.value.operand(1));
    if (is_in(input, Memory::Weight)) std::swap(input, weights);
    require_in(input, Memory::Input);
    require_in(weights, Memory::Weight);
    const auto depth = std::ranges::find_if(block_.reduced, [&](const loop::Axis& axis) {
      return axis.extent == config_.block() && is_along(input.operands().back(), axis);
    });
    if (depth == block_.reduced.end())
      throw invalid_input("it must sum along the last axis of {}", input.buffer().name());
    tile_axes_.push_back(&*depth);
    Gemm gemm{access(input, rows(), *depth), access(weights, columns(), *depth)};
    for (const loop::Axis& axis : block_.reduced) gemm.terms.push_back(axis.binding);
    return gemm;
  }

  Alu read_alu() {
    require_in(result(), Memory::Accumulator);
    const auto operand = [&](const Expr& load) {
      return load.defined() ? std::optional(accumulator(load)) : std::nullopt;
    };
    const AluChain chain = chain_of(block_.value);
    Alu alu{operand(chain.first)};
    for (const AluChain::Step& step : chain.steps) {
      if (step.op == AluOp::Mul) require_extended_alu("multiply in the ALU");
      alu.steps.push_back({step.op, step.immediate, operand(step.operand)});
    }
    return alu;
  }

  bool moves_in_tile(const For* loop) {
    return analyzer_.bounds(loop->extent).max > 1 &&
           std::ranges::any_of(tile_axes_, [&](const loop::Axis* axis) {
             return contains(analyzer_.simplify(axis->binding), loop->variable);
           });
  }

  // Whether a loop can go around those that are folded already.
  bool can_fold(const For& loop, const std::vector<const For*>& folded) const {
    const auto depends = [&](const For* inner) { return contains(inner->extent, loop.variable); };
    return std::ranges::none_of(folded, depends) && std::ranges::all_of(indices_, [&](const Expr& index) {
             const std::optional<Expr> stride = stride_of(index, loop.variable);
             return stride && std::ranges::none_of(folded, [&](const For* inner) {
                      return contains(*stride, inner->variable);
                    });
           });
  }

  // The nest reaches outwards for as long as it holds nothing but the block.
  void sort_loops(Nest& nest) {
    bool is_own = true;
    for (const For* loop : std::views::reverse(location_.loops)) {
      is_own &= loop->body.size() == 1 && !std::holds_alternative<loop::VirtualThread>(loop->kind);
      const auto follows = [&](const loop::Axis& axis) {
        const auto is_this = [&](const loop::Axis* other) { return other->variable == axis.variable; };
        return std::ranges::none_of(tile_axes_, is_this) &&
               contains(analyzer_.simplify(axis.binding), loop->variable);
      };
      if (moves_in_tile(loop) &&
          (!is_own || std::ranges::any_of(concatenated(block_.spatial, block_.reduced), follows)))
        throw invalid_input("the loop {} cuts through its tiles", loop->variable.name());
      if (!is_own) continue;
      nest.head = loop;
      std::vector<const For*>& list = moves_in_tile(loop)                                     ? nest.in_tile
                                      : nest.unrolled.empty() && can_fold(*loop, nest.folded) ? nest.folded
                                                                                              : nest.unrolled;
      list.insert(list.begin(), loop);
    }
    if (!nest.head) throw invalid_input("its innermost loop must run within a tile");
  }

  const loop::Location& location_;
  const loop::Block& block_;
  const loop::Function& function_;
  const Memories& memories_;
  const Config& config_;
  expr::Analyzer analyzer_;
  std::vector<const loop::Axis*> tile_axes_;
  std::vector<Expr> indices_;  // of every access
  std::vector<Expr> checks_;
};

}  // namespace

Memories memories_of(const loop::Function& function) {
  Memories memories;
  for_each_stmt(function.body, [&](const loop::Stmt& stmt) {
    const auto* block = stmt.as<loop::Block>();
    if (!block || !is_on_chip(block->scope)) return;
    if (has(function.outputs, block->output))
      throw invalid_input("{} is an output, so it cannot stay in one of VTA's buffers", block->output.name());
    memories[block->output] = block->scope == loop::MemoryScope::Input    ? Memory::Input
                              : block->scope == loop::MemoryScope::Weight ? Memory::Weight
                                                                          : Memory::Accumulator;
  });
  return memories;
}

Nest read_nest(const loop::Location& block, const loop::Function& function, const Memories& memories,
               const Config& config) {
  try {
    return Reader(block, function, memories, config).read();
  } catch (const Error& error) {
    throw error.within(block.block().output.name());
  }
}

}  // namespace tilery::vta
