#include "backend/cpu/site.h"

#include <algorithm>

#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

constexpr double kLeastParallelWork = 16384;
// Within this factor of it, measuring may find otherwise.
constexpr double kDoubtAboutWork = 16;

constexpr int64_t kMostLanes = 64;

}  // namespace

Site Site::task(size_t loops) const {
  Site inside{schedule, hardware, chooser, loops};
  inside.hardware.cores = 1;
  return inside;
}

int64_t Site::choose(std::string_view what, const std::string& subject, int64_t usual,
                     const std::vector<int64_t>& others) const {
  return loop::choose_number(chooser, std::string(what) + " " + subject, usual, others);
}

int Site::choose_lanes(const Block& block, int64_t usual, int64_t extent) const {
  std::vector<int64_t> others;
  if (usual * size_in_bytes(block.output.dtype()) > hardware.vector_bytes) others.push_back(usual / 2);
  for (int64_t more = 2 * usual; more <= std::min(extent, kMostLanes); more *= 2) others.push_back(more);
  return static_cast<int>(choose("lanes", block.output.name(), usual, others));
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
  bool is_parallel = work >= kLeastParallelWork;
  if (work * kDoubtAboutWork >= kLeastParallelWork && work <= kDoubtAboutWork * kLeastParallelWork)
    is_parallel = choose("parallel", fused, is_parallel ? 1 : 0, {0, 1}) == 1;
  if (is_parallel) schedule.apply(loop::step::Parallelize{fused});
}

}  // namespace tilery::cpu
