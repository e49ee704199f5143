#include <algorithm>

#include "backend/cpu/rules.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

// On how many leading axes `reader` reads `producer` only at its own position.
size_t shared_axes(const Block& reader, const Block& producer) {
  size_t shared = std::min(reader.spatial.size(), producer.spatial.size());
  for (const Expr& load : loop::loads_in(reader.value)) {
    if (load.buffer() != producer.output) continue;
    for (size_t i = 0; i < shared; ++i) {
      const loop::Axis& axis = reader.spatial[i];
      if (axis.extent != producer.spatial[i].extent || (axis.extent != 1 && load.operand(i) != axis.variable))
        shared = i;
    }
  }
  return shared;
}

// Blocks that can be computed together for each value of their first `axes` axes, consumers first.
struct RowGroup {
  std::vector<Block> blocks;
  size_t axes;
  bool has_row_reduction;
};

// The row reductions, and the blocks that are computed from them.
std::vector<expr::Buffer> fed_by_row_reductions(const Schedule& schedule) {
  std::vector<expr::Buffer> fed;
  for (const std::string& name : schedule.blocks()) {
    const Block block = schedule.block(name);
    const bool reads_one = std::ranges::any_of(loop::loads_in(block.value),
                                               [&](const Expr& load) { return has(fed, load.buffer()); });
    if (structure_of(block) == Structure::RowReduction || (reads_one && !block.combiner))
      fed.push_back(block.output);
  }
  return fed;
}

RowGroup gather_producers(const Site& site, const Block& last) {
  const Schedule& schedule = site.schedule;
  RowGroup group{{last}, last.spatial.size(), structure_of(last) == Structure::RowReduction};
  const std::vector<expr::Buffer> fed = fed_by_row_reductions(schedule);
  std::vector<std::string> names = schedule.blocks();
  std::ranges::reverse(names);
  for (const std::string& name : names) {
    const Block producer = schedule.block(name);
    const std::vector<std::string> readers = schedule.readers(name);
    const Structure structure = structure_of(producer);
    if (readers.empty() || !site.can_take(name) || structure == Structure::Contraction) continue;
    // A contraction's epilogue stays with its tiles.
    if (const auto finished = site.reduction_finished_by(producer); finished && is_tiled(*finished)) continue;
    size_t axes = group.axes;
    for (const std::string& reader : readers) {
      const auto member =
          std::ranges::find(group.blocks, reader, [](const Block& block) { return block.output.name(); });
      axes = member == group.blocks.end() ? 0 : std::min(axes, shared_axes(*member, producer));
    }
    // A reduction may make the rows longer, as long as there are enough of them for the cores. Other
    // producers are only worth taking once the rows are a reduction's.
    const double rows = typical_count(std::span(last.spatial).first(axes));
    const bool keeps_rows = rows == typical_count(std::span(last.spatial).first(group.axes));
    const bool fits = has(fed, producer.output) ? keeps_rows || rows >= 2 * site.hardware.cores
                                                : keeps_rows && group.has_row_reduction;
    if (axes == 0 || !fits) continue;
    group.blocks.push_back(producer);
    group.axes = axes;
    group.has_row_reduction |= structure == Structure::RowReduction;
  }
  return group;
}

}  // namespace

bool schedule_rows(const Site& site, const Block& last) {
  Schedule& schedule = site.schedule;
  const RowGroup group = gather_producers(site, last);
  if (!group.has_row_reduction) return false;
  std::vector<std::string> rows = site.loops(last);
  rows.resize(group.axes);
  double work = 0;
  for (const Block& block : group.blocks) {
    if (block.output != last.output) schedule.apply(loop::step::ComputeAt{block.output.name(), rows.back()});
    work += typical_count(block.spatial) * typical_count(block.reduced);
  }
  for (const Block& block : group.blocks) {
    vectorize_block(site, block, block.spatial.size() + block.reduced.size() - group.axes);
  }
  if (!rows.empty()) site.share_out(rows, work);
  return true;
}

}  // namespace tilery::cpu
