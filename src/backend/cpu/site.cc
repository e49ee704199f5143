#include "backend/cpu/site.h"

#include <algorithm>

#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

constexpr double kLeastParallelWork = 16384;

}  // namespace

Site Site::task(size_t loops) const {
  Site inside{schedule, hardware, loops};
  inside.hardware.cores = 1;
  return inside;
}

std::vector<std::string> Site::loops(const Block& block) const {
  const std::vector<std::string> all = schedule.loops(block.output.name());
  return {all.begin() + static_cast<ptrdiff_t>(depth), all.end()};
}

std::vector<double> Site::sizes(const Block& block) const {
  const std::vector<std::string> own = loops(block);
  std::vector<double> sizes;
  for (size_t i = 0; i < block.spatial.size(); ++i) {
    const double whole = typical(block.spatial[i].extent);
    sizes.push_back(is_task() ? std::min(whole, static_cast<double>(schedule.largest_extent(own[i])))
                              : whole);
  }
  return sizes;
}

bool Site::can_take(const std::string& block) const {
  if (!is_task()) return schedule.is_movable(block);
  const Block found = schedule.block(block);
  return schedule.loops(block).size() == depth + found.spatial.size() + found.reduced.size();
}

std::optional<Block> Site::reduction_finished_by(const Block& block) const {
  if (block.combiner) return std::nullopt;
  loop::Indices same_element;
  for (const loop::Axis& axis : block.spatial)
    same_element.push_back(axis.extent == 1 ? Expr(0) : axis.variable);
  const std::vector<Expr> loads = loop::loads_in(block.value);
  const std::vector<std::string> blocks = schedule.blocks();
  for (const Expr& load : loads) {
    const expr::Buffer& buffer = load.buffer();
    if (!has(blocks, buffer.name()) || buffer.shape() != block.output.shape() || load != buffer(same_element))
      continue;
    if (std::ranges::count(loads, buffer, &Expr::buffer) > 1) continue;
    Block producer = schedule.block(buffer.name());
    if (producer.combiner && can_take(buffer.name()) && schedule.readers(buffer.name()).size() == 1)
      return producer;
  }
  return std::nullopt;
}

void Site::share_out(const std::vector<std::string>& loops, double work) const {
  if (is_task()) return;
  const std::string fused = schedule.fuse(loops);
  if (work >= kLeastParallelWork) schedule.apply(loop::step::Parallelize{fused});
}

}  // namespace tilery::cpu
