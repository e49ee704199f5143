#include "backend/cpu/stage_graph.h"

#include <algorithm>
#include <numeric>

#include "expr/ranges.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

using expr::Interval;
using expr::Op;

constexpr double kOperationsPerCycle = 2;
constexpr double kOperationsPerFunction = 20;
// A map of no more than this, such as a row's mean, is taken to belong to the rows' loop.
constexpr double kMostElementsOfStatistic = 8192;

// The arithmetic and the loads of one element, or of one term of a reduction.
double operations_in(const Block& block) {
  double count = 0;
  for_each_node(block.value, [&](const Expr& e) {
    if (e.dtype() == DType::Index || e.dtype() == DType::Bool || e.op() == Op::Constant) return;
    count += e.op() >= Op::Exp ? kOperationsPerFunction : 1;
  });
  const std::optional<size_t> selector = selector_axis(block);
  return selector ? count / typical(block.spatial[*selector].extent) : count;
}

// What an index covers in the first task. Its remainders say nothing about those of the other tasks.
Interval span_in_task(const Expr& index, const std::vector<Expr>& cut_axes, expr::Ranges& ranges) {
  const bool wraps = any_node(index, [&](const Expr& e) {
    return e.op() == Op::FloorMod &&
           std::ranges::any_of(cut_axes, [&](const Expr& axis) { return contains(e, axis); });
  });
  return wraps ? Interval{} : ranges.bounds(index);
}

}  // namespace

double volume(const Box& box) { return std::accumulate(box.begin(), box.end(), 1.0, std::multiplies()); }

StageGraph::StageGraph(const Site& top, const Block& last) : one_core_(top.task(1).hardware) {
  for (const Expr& dim : top.schedule.function().dims) {
    const bool is_batch = last.spatial.size() > 2 && dim == last.spatial[0].extent;
    dims_[dim] =
        is_batch ? std::max<int64_t>(dim.declared_range().min, 1) : static_cast<int64_t>(typical(dim));
  }
  std::vector<Buffer> wanted{last.output};
  const std::vector<std::string> names = top.schedule.blocks();
  for (size_t i = names.size(); i-- > 0;) {
    const Block block = top.schedule.block(names[i]);
    if (!has(wanted, block.output) || is_packed(block.output)) continue;
    add_stage(top, block);
    for (const Expr& load : stages_.back().loads) add_once(wanted, load.buffer());
  }
  mark_fused_stages(top);
}

void StageGraph::add_stage(const Site& top, const Block& block) {
  const std::string& name = block.output.name();
  Stage stage{block, {}, top.schedule.readers(name), top.can_take(name)};
  for (const Expr& load : loop::loads_in(block.value)) stage.loads.push_back(substitute(load, dims_));
  if (structure_of(block) == Structure::Contraction) {
    stage.product = product_sizes(block, whole(block.output), row_axes(block));
    packed_.push_back(loop::without_cast(block.value.operand(1)).buffer());
  }
  const double lanes = static_cast<double>(one_core_.vector_bytes) / size_in_bytes(block.output.dtype());
  // Neighbouring terms share about half their loads.
  const double terms = block.combiner ? typical_count(block.reduced) / 2 : 1;
  stage.cycles_per_element =
      (terms * operations_in(block) + 1) / kOperationsPerCycle / lanes * one_core_.passes_per_vector;
  stage.whole_cycles = compute_cycles(stage, whole(block.output));
  stages_.push_back(std::move(stage));
}

void StageGraph::mark_fused_stages(const Site& top) {
  for (const Stage& stage : stages_) {
    const std::optional<Block> finished = top.reduction_finished_by(stage.block);
    if (finished) never_stored_.push_back(finished->output);
    bool feeds_tiles = false;
    bool feeds_rows = false;
    for (const std::string& reader : stage.readers) {
      feeds_tiles |= reader.empty() || is_tiled(top.schedule.block(reader));
      feeds_rows |= !reader.empty() && structure_of(top.schedule.block(reader)) == Structure::RowReduction;
    }
    const Structure structure = structure_of(stage.block);
    const bool is_in_rows = structure == Structure::Map && !finished &&
                            (feeds_rows || volume(whole(stage.block.output)) < kMostElementsOfStatistic);
    const bool is_fused =
        structure == Structure::Transform || structure == Structure::RowReduction || is_in_rows;
    if (is_fused && !feeds_tiles && &stage != &stages_.front()) never_stored_.push_back(stage.block.output);
  }
}

bool StageGraph::is_packed(const Buffer& buffer) const { return has(packed_, buffer); }
bool StageGraph::is_never_stored(const Buffer& buffer) const { return has(never_stored_, buffer); }

double StageGraph::planned(const Expr& size) const { return std::max(typical(substitute(size, dims_)), 1.0); }

Box StageGraph::whole(const Buffer& buffer) const {
  Box box;
  for (const Expr& extent : buffer.shape()) box.push_back(planned(extent));
  return box;
}

double StageGraph::compute_cycles(const Stage& stage, const Box& box) const {
  if (!stage.product) return volume(box) * stage.cycles_per_element;
  const RowAxes rows = row_axes(stage.block);
  ProductSizes sizes = *stage.product;
  sizes.rows = volume({box.begin() + rows.first, box.begin() + rows.first + rows.count});
  sizes.columns = box.back();
  sizes.batch = volume(box) / sizes.rows / sizes.columns;
  return std::ranges::min(rank_tilings(sizes, one_core_), {}, &Tiling::compute_cycles).compute_cycles;
}

double StageGraph::cycles_with_fused(const Stage& stage) const {
  double cycles = stage.whole_cycles;
  for (const Stage& other : stages_) {
    if (is_never_stored(other.block.output) && other.readers == std::vector{stage.block.output.name()})
      cycles += cycles_with_fused(other);
  }
  return cycles;
}

void StageGraph::add_needs(const Stage& stage, const Box& box, Needs& needs) const {
  expr::Ranges ranges;
  std::vector<Expr> cut_axes;
  for (size_t i = 0; i < box.size(); ++i) {
    const loop::Axis& axis = stage.block.spatial[i];
    ranges.bind(axis.variable, static_cast<int64_t>(box[i]));
    if (box[i] < planned(axis.extent)) cut_axes.push_back(axis.variable);
  }
  for (const loop::Axis& axis : stage.block.reduced)
    ranges.bind(axis.variable, static_cast<int64_t>(planned(axis.extent)));

  std::unordered_map<Buffer, std::vector<Interval>> read;
  for (const Expr& load : stage.loads) {
    std::vector<Interval>& spans = read[load.buffer()];
    spans.resize(load.operands().size(), {INT64_MAX, INT64_MIN});
    for (size_t d = 0; d < spans.size(); ++d) {
      const Interval span = span_in_task(load.operand(d), cut_axes, ranges);
      spans[d] = {std::min(spans[d].min, span.min), std::max(spans[d].max, span.max)};
    }
  }
  for (const auto& [buffer, spans] : read) {
    const Box limit = whole(buffer);
    Box& need = needs[buffer];
    need.resize(spans.size(), 1);
    for (size_t d = 0; d < spans.size(); ++d) {
      const double length = static_cast<double>(spans[d].max) - static_cast<double>(spans[d].min) + 1;
      need[d] = std::max(need[d], std::min(length, limit[d]));
    }
  }
}

}  // namespace tilery::cpu
