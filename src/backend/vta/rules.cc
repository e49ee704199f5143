#include "backend/vta/rules.h"

#include <algorithm>
#include <ranges>

#include "backend/vta/alu.h"
#include "backend/vta/tiling.h"
#include "expr/polynomial.h"
#include "loop/walk.h"
#include "support/error.h"
#include "support/lists.h"

namespace tilery::vta {
namespace {

namespace step = loop::step;
using expr::Expr;
using loop::Block;
using loop::MemoryScope;
using Kind = loop::Offloaded::Kind;
using runtime::vta::Memory;

constexpr size_t kTileRank = 2;

[[noreturn]] void refuse(std::string_view reason) {
  throw unsupported("there is no automatic schedule for VTA, since {}", reason);
}

int64_t fixed(const std::optional<Expr>& size) {
  const std::optional<int64_t> number = size ? size->as_integer() : std::nullopt;
  if (!number) refuse("a size is not fixed or an index is not affine");
  return *number;
}

struct Stage {
  Block block;
  Kind kind;
  MemoryScope scope = MemoryScope::Accumulator;

  const std::string& name() const { return block.output.name(); }
  bool is_factor() const { return scope != MemoryScope::Accumulator; }
};

class Scheduler {
 public:
  explicit Scheduler(const loop::Function& function) : s_(function) {
    if (has_plain_loops(function) || function.outputs.size() != 1)
      refuse("the kernel is not one tensor expression");
    for (const std::string& name : s_.blocks()) {
      Stage& stage = stages_.emplace_back(Stage{s_.block(name), Kind::Alu});
      if (stage.block.spatial.size() <= kTileRank) refuse(name + " has no axis besides those of a tile");
      const auto is_input = [&](const Expr& load) { return has(function.inputs, load.buffer()); };
      if (std::ranges::any_of(loop::loads_in(stage.block.value), is_input)) stage.kind = Kind::Dma;
      if (stage.block.combiner) take_as_gemm(stage);
    }
    store_ = stages_.back().block;
    stages_.pop_back();
    if (store_.combiner) refuse("no stage narrows the sums");
  }

  Workload workload() const {
    Workload work{{}, store_.spatial.size() - kTileRank, gemm_.has_value(), gemm_ ? 1 : 0};
    for (const loop::Axis& axis : axes_of(gemm_.value_or(store_))) work.extents.push_back(fixed(axis.extent));
    if (has(work.extents, 0)) refuse("the kernel is empty");
    for (const Stage& stage : stages_) {
      if (stage.kind == Kind::Dma) {
        work.operands.push_back(operand_of(stage, work.extents.size()));
        continue;
      }
      if (stage.block.output.shape() != store_.output.shape())
        refuse(stage.name() + " has another shape than the result");
      if (stage.kind == Kind::Gemm) continue;
      const AluChain chain = chain_of(stage.block.value);
      if (!works_in_place(stage.block, chain)) ++work.result_copies;
      for (const AluChain::Step& step : chain.steps) {
        work.alu_cycles += step.operand.defined() ? 2 : 1;
        ++work.alu_instructions;
      }
    }
    return work;
  }

  loop::Schedule apply(const Tiling& tiling) && {
    const std::string& result = store_.output.name();
    const size_t rank = store_.spatial.size() - kTileRank;
    const std::vector<std::string> loops = s_.loops(result);
    auto [outer, inner] = cut(std::span(loops).first(rank), tiling.sizes);
    if (tiling.threaded_axis) {
      const loop::Schedule::Halves halves = s_.split(outer[*tiling.threaded_axis], 2);
      outer[*tiling.threaded_axis] = halves.outer;
      outer.push_back(halves.inner);
    }
    s_.apply(step::Reorder{concatenated(outer, inner)});
    if (tiling.threaded_axis) s_.apply(step::Bind{outer.back(), std::string(loop::VirtualThread::kAxisName)});
    for (const Stage& stage : std::views::reverse(stages_)) {
      if (!stage.is_factor()) s_.apply(step::ComputeAt{stage.name(), outer.back()});
    }
    if (gemm_) cut_into_chunks(*gemm_, std::span(tiling.sizes).subspan(rank), outer.size());

    for (const Stage& stage : stages_) {
      s_.apply(step::SetScope{stage.name(), stage.scope});
      mark(stage.name(), stage.kind);
    }
    mark(result, Kind::Dma);
    return std::move(s_);
  }

 private:
  struct Pieces {
    std::vector<std::string> outer;
    std::vector<std::string> inner;
  };

  void take_as_gemm(Stage& stage) {
    if (gemm_ || stage.block.value.op() != expr::Op::Mul)
      refuse("the kernel has a reduction besides one sum of products");
    stage.kind = Kind::Gemm;
    gemm_ = stage.block;
    for (const Expr& operand : stage.block.value.operands()) {
      const Expr load = loop::without_cast(operand);
      const auto factor = std::ranges::find_if(stages_, [&](const Stage& other) {
        return other.kind == Kind::Dma && load.op() == expr::Op::Load && other.block.output == load.buffer();
      });
      if (factor == stages_.end()) refuse("a factor is not a stage that copies an input");
      const loop::Axis& columns = stage.block.spatial.back();
      const bool is_weight =
          columns.extent == 1 ? operand == stage.block.value.operand(1) : contains(load, columns.variable);
      factor->scope = is_weight ? MemoryScope::Weight : MemoryScope::Input;
    }
  }

  // Only a copy of an input may be read at other positions than the reader's own, and then by one load.
  bool works_in_place(const Block& block, const AluChain& chain) const {
    expr::Analyzer analyzer;
    bind_axes(analyzer, block);
    const auto is_aligned = [&](const Expr& load) {
      return load.buffer().shape() == block.output.shape() &&
             analyzer.simplify(load) == analyzer.simplify(load.buffer()(variables_of(block.spatial)));
    };
    const std::vector<Expr> loads = loop::loads_in(block.value);
    const auto is_sole = [&](const Expr& load) {
      return s_.readers(load.buffer().name()).size() == 1 &&
             std::ranges::count(loads, load.buffer(), &Expr::buffer) == 1;
    };
    for (const Expr& load : loads) {
      const bool is_copy = std::ranges::find(stages_, load.buffer().name(), &Stage::name)->kind == Kind::Dma;
      if (!is_aligned(load) && !(is_copy && is_sole(load)))
        refuse(block.output.name() + " rearranges " + load.buffer().name());
    }
    const auto reads_again = [&](const AluChain::Step& step) { return step.operand == chain.first; };
    return chain.first.defined() && is_aligned(chain.first) && is_sole(chain.first) &&
           std::ranges::none_of(chain.steps, reads_again);
  }

  // All but those within a tile.
  static std::vector<loop::Axis> axes_of(const Block& block) {
    std::vector<loop::Axis> axes(block.spatial.begin(), block.spatial.end() - kTileRank);
    if (!block.reduced.empty()) axes.insert(axes.end(), block.reduced.begin(), block.reduced.end() - 1);
    return axes;
  }

  Workload::Operand operand_of(const Stage& stage, size_t axis_count) const {
    const bool widens = stage.block.value.op() == expr::Op::Cast;
    Workload::Operand operand{stage.scope == MemoryScope::Input    ? Memory::Input
                              : stage.scope == MemoryScope::Weight ? Memory::Weight
                              : widens                             ? Memory::Accumulator8
                                                                   : Memory::Accumulator};
    operand.is_padded = loop::without_cast(stage.block.value).op() != expr::Op::Load;
    const Block reader = s_.block(s_.readers(stage.name()).at(0));
    const std::vector<Expr> loads = loop::loads_in(reader.value);
    const Expr load = *std::ranges::find(loads, stage.block.output, &Expr::buffer);
    for (size_t d = 0; d + kTileRank < load.operands().size(); ++d) {
      operand.shape.push_back(fixed(stage.block.output.shape()[d]));
      std::vector<int64_t>& strides = operand.strides.emplace_back();
      for (const loop::Axis& axis : axes_of(reader))
        strides.push_back(fixed(stride_of(simplify(load.operand(d)), axis.variable)));
      strides.resize(axis_count);
    }
    return operand;
  }

  Pieces cut(std::span<const std::string> loops, std::span<const int64_t> sizes) {
    Pieces pieces;
    for (size_t i = 0; i < loops.size(); ++i) {
      const loop::Schedule::Halves halves = s_.split(loops[i], sizes[i]);
      pieces.outer.push_back(halves.outer);
      pieces.inner.push_back(halves.inner);
    }
    return pieces;
  }

  // The factors are loaded a chunk of the sum at a time. `depth` loops are around the sum's own.
  void cut_into_chunks(const Block& gemm, std::span<const int64_t> sizes, size_t depth) {
    const std::vector<std::string> loops = s_.loops(gemm.output.name());
    std::string home = loops[depth - 1];
    if (!sizes.empty()) {
      const auto reduced = loops.end() - gemm.reduced.size();
      const auto [outer, inner] = cut({reduced, loops.end() - 1}, sizes);
      const std::vector<std::string> tiles(loops.begin() + depth, reduced - kTileRank),
          in_tile(reduced - kTileRank, reduced);
      s_.apply(step::Reorder{concatenated(concatenated(outer, tiles), concatenated(inner, in_tile))});
      home = outer.back();
    }
    for (const Stage& stage : stages_) {
      if (stage.is_factor()) s_.apply(step::ComputeAt{stage.name(), home});
    }
  }

  // Lowering takes in the loops around the tile, too.
  void mark(const std::string& block, Kind kind) {
    const std::vector<std::string> loops = s_.loops(block);
    const size_t in_tile = kTileRank + (kind == Kind::Gemm ? 1 : 0);
    s_.apply(step::Pragma{loops[loops.size() - in_tile], loop::Offloaded{kind}.name()});
  }

  loop::Schedule s_;
  std::vector<Stage> stages_;  // but the last
  std::optional<Block> gemm_;
  Block store_;
};

}  // namespace

loop::Schedule schedule_for_vta(const loop::Function& function, const target::VtaTarget& target,
                                const loop::Chooser& chooser) {
  Scheduler scheduler(function);
  const std::vector<Tiling> ranked = rank_tilings(scheduler.workload(), target);
  if (ranked.empty()) refuse("the accumulator does not hold one tile of each stage; raise LOG_ACC_BUFF_SIZE");
  const Tiling tiling = choose(chooser, "tiles", ranked, [](const Tiling& option) {
    const int64_t threaded = option.threaded_axis ? static_cast<int64_t>(*option.threaded_axis) : -1;
    return loop::Option{concatenated(option.sizes, {threaded}), option.cycles};
  });
  return std::move(scheduler).apply(tiling);
}

}  // namespace tilery::vta
