#include "backend/cpu/pipeline_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/cpu/tiling.h"
#include "expr/ranges.h"
#include "loop/walk.h"
#include "support/lists.h"

namespace tilery::cpu {
namespace {

using expr::Buffer;
using expr::Op;
using Box = std::vector<double>;  // a size for each axis

constexpr double kCyclesPerBarrier = 3000;
constexpr double kCyclesPerTask = 200;
constexpr double kOperationsPerCycle = 2;
// The share of L2 that a task can fill before it starts to lose what it put there.
constexpr double kUsableL2 = 0.6;
constexpr double kUnhiddenByPrefetch = 0.3;
// The last cache is shared with other buffers, other cores, and often other machines.
constexpr double kLargestInL3 = 4e6;
// Stages of their own can be tiled more freely than the estimates allow for.
constexpr double kLeastGain = 1.02;
// Smaller kernels are not worth the time to plan.
constexpr double kFewestElements = 8192;

double volume(const Box& box) { return std::accumulate(box.begin(), box.end(), 1.0, std::multiplies()); }

Box whole(const Buffer& buffer) {
  Box box;
  for (const Expr& extent : buffer.shape()) box.push_back(std::max(typical(extent), 1.0));
  return box;
}

double bytes(const Buffer& buffer, const Box& box) { return volume(box) * size_in_bytes(buffer.dtype()); }

// The arithmetic and the loads of one element, or of one term of a reduction.
double operations_in(const Block& block) {
  double count = 0;
  for_each_node(block.value, [&](const Expr& e) {
    if (e.dtype() == DType::Index || e.dtype() == DType::Bool || e.op() == Op::Constant) return;
    count += e.op() >= Op::Exp ? 20 : 1;
  });
  const std::optional<size_t> selector = selector_axis(block);
  return selector ? count / typical(block.spatial[*selector].extent) : count;
}

struct Stage {
  Block block;
  std::vector<Expr> loads;  // with typical sizes for dimensions
  std::vector<std::string> readers;
  bool can_join;
  std::optional<ProductSizes> product;  // of a whole contraction
  double cycles_per_element;            // of any other block
  double whole_cycles = 0;
};

class Planner {
 public:
  Planner(const Site& top, const Block& last) : hardware_(top.hardware), one_core_(top.task(1).hardware) {
    const Schedule& schedule = top.schedule;
    for (const Expr& dim : schedule.function().dims) dims_[dim] = static_cast<int64_t>(typical(dim));
    std::vector<Buffer> wanted{last.output};
    const std::vector<std::string> names = schedule.blocks();
    for (size_t i = names.size(); i-- > 0;) {
      const Block block = schedule.block(names[i]);
      if (!has(wanted, block.output) || has(packed_, block.output)) continue;
      Stage stage{block, {}, schedule.readers(names[i]), stages_.empty() || top.can_take(names[i])};
      for (const Expr& load : loop::loads_in(block.value)) {
        stage.loads.push_back(substitute(load, dims_));
        add_once(wanted, load.buffer());
      }
      if (structure_of(block) == Structure::Contraction) {
        stage.product = product_sizes(block, whole(block.output), row_axes(block));
        packed_.push_back(block.value.operand(1).buffer());
      }
      const double lanes = static_cast<double>(hardware_.vector_bytes) / size_in_bytes(block.output.dtype());
      const double terms = block.combiner ? typical_count(block.reduced) / 2 : 1;
      stage.cycles_per_element = (terms * operations_in(block) + 1) / kOperationsPerCycle / lanes;
      stage.whole_cycles = compute_cycles(stage, whole(block.output));
      stages_.push_back(std::move(stage));
    }
    mark_fused_stages(top);
  }

  std::optional<PipelinePlan> best() const {
    std::optional<PipelinePlan> best;
    if (std::ranges::count_if(stages_, [&](const Stage& s) { return !has(never_stored_, s.block.output); }) <
        2)
      return best;
    double least = 0;
    for (const Stage& stage : stages_) least += cycles_alone(stage);
    least /= kLeastGain;
    const Block& last = stages_.front().block;
    for (int axis = 0; axis + 1 < std::ssize(last.spatial); ++axis) {
      if (selector_axis(last)) break;
      for (const int64_t piece : pieces_of(axis)) {
        for (const std::optional<int64_t>& channels : channel_counts()) {
          PipelinePlan plan{axis, piece, channels};
          if (const double cycles = estimate(plan) * risk_of(axis); cycles < least) {
            least = cycles;
            best = std::move(plan);
          }
        }
      }
    }
    return best;
  }

 private:
  // The other rules compute these in pieces, inside the loops of their readers.
  void mark_fused_stages(const Site& top) {
    for (const Stage& stage : stages_) {
      if (const std::optional<Block> reduction = top.reduction_finished_by(stage.block))
        never_stored_.push_back(reduction->output);
      const Structure structure = structure_of(stage.block);
      const bool feeds_tiles = std::ranges::any_of(stage.readers, [&](const std::string& reader) {
        return reader.empty() || is_tiled(top.schedule.block(reader));
      });
      const bool feeds_rows = std::ranges::any_of(stage.readers, [&](const std::string& reader) {
        return !reader.empty() && structure_of(top.schedule.block(reader)) == Structure::RowReduction;
      });
      const bool is_in_rows = structure == Structure::RowReduction ||
                              (structure == Structure::Map && !top.reduction_finished_by(stage.block) &&
                               (feeds_rows || volume(whole(stage.block.output)) < kFewestElements));
      if (&stage != &stages_.front() && !feeds_tiles && (structure == Structure::Transform || is_in_rows))
        never_stored_.push_back(stage.block.output);
    }
  }

  // A task that has all of a symbolic axis may turn out too large for the cache.
  double risk_of(int axis) const {
    const auto later = std::span(stages_.front().block.spatial).subspan(axis + 1);
    return std::all_of(later.begin(), later.end() - 1,
                       [](const loop::Axis& a) { return a.extent.as_integer().has_value(); })
               ? 1
               : 1.15;
  }

  std::vector<int64_t> pieces_of(int axis) const {
    const Block& last = stages_.front().block;
    const int64_t grain = grain_of(last, axis);
    const auto grains =
        static_cast<int64_t>(std::ceil(whole(last.output)[axis] / static_cast<double>(grain)));
    std::vector<int64_t> pieces;
    if (axis > 0 && grains == 1) return pieces;
    for (int64_t count = 1; count <= grains; count += 1 + count / 4)
      add_once(pieces, (grains + count - 1) / count * grain);
    add_once(pieces, grain);
    return pieces;
  }

  std::vector<std::optional<int64_t>> channel_counts() const {
    const Block& last = stages_.front().block;
    const int64_t all = last.spatial.back().extent.as_integer().value_or(0);
    const int64_t line = std::max(hardware_.vector_bytes, 64) / size_in_bytes(last.output.dtype());
    std::vector<std::optional<int64_t>> counts{std::nullopt};
    for (const int64_t lines : {1, 2, 3, 4, 6, 8, 16}) {
      if (lines * line < all && all % (lines * line) == 0) counts.emplace_back(lines * line);
    }
    return counts;
  }

  double compute_cycles(const Stage& stage, const Box& box) const {
    if (!stage.product) return volume(box) * stage.cycles_per_element;
    const RowAxes rows = row_axes(stage.block);
    ProductSizes sizes = *stage.product;
    sizes.rows = volume({box.begin() + rows.first, box.begin() + rows.first + rows.count});
    sizes.columns = box.back();
    sizes.batch = volume(box) / sizes.rows / sizes.columns;
    return std::ranges::min(rank_tilings(sizes, one_core_), {}, &Tiling::compute_cycles).compute_cycles;
  }

  // Between a core and where the whole buffer lives. In whole cycles, so that the order of a sum is
  // immaterial.
  double cycles_to_move(const Buffer& buffer, const Box& box) const {
    if (has(packed_, buffer)) return std::round(kUnhiddenByPrefetch * bytes(buffer, box) / kL3BytesPerCycle);
    return std::round(bytes(buffer, box) / (bytes(buffer, whole(buffer)) > kLargestInL3 ? kMemoryBytesPerCycle
                                                                                        : kL3BytesPerCycle));
  }

  // As a parallel loop of its own, reading and writing whole buffers.
  double cycles_alone(const Stage& stage) const {
    std::vector<Buffer> touched{stage.block.output};
    for (const Expr& load : stage.loads) add_once(touched, load.buffer());
    double traffic = 0;
    for (const Buffer& buffer : touched)
      traffic += has(never_stored_, buffer) ? 0 : cycles_to_move(buffer, whole(buffer));
    return (stage.whole_cycles + traffic) / hardware_.cores +
           (has(never_stored_, stage.block.output) ? 0 : kCyclesPerBarrier);
  }

  // Widens the boxes of the buffers that a stage reads to what it reads of them.
  void add_needs(const Stage& stage, const Box& box, std::unordered_map<Buffer, Box>& needs) const {
    expr::Ranges ranges;
    std::vector<Expr> partial;
    const Box all = whole(stage.block.output);
    for (size_t i = 0; i < box.size(); ++i) {
      ranges.bind(stage.block.spatial[i].variable, static_cast<int64_t>(box[i]));
      if (box[i] < all[i]) partial.push_back(stage.block.spatial[i].variable);
    }
    for (const loop::Axis& axis : stage.block.reduced)
      ranges.bind(axis.variable, static_cast<int64_t>(typical(axis.extent)));

    std::unordered_map<Buffer, std::vector<expr::Interval>> read;
    for (const Expr& load : stage.loads) {
      auto& spans =
          read.try_emplace(load.buffer(), load.operands().size(), expr::Interval{INT64_MAX, INT64_MIN})
              .first->second;
      for (size_t d = 0; d < spans.size(); ++d) {
        // The first task's remainders say nothing about those of the others.
        const bool wraps = any_node(load.operand(d), [&](const Expr& e) {
          return e.op() == Op::FloorMod &&
                 std::ranges::any_of(partial, [&](const Expr& v) { return contains(e, v); });
        });
        const expr::Interval span = wraps ? expr::Interval{} : ranges.bounds(load.operand(d));
        spans[d] = {std::min(spans[d].min, span.min), std::max(spans[d].max, span.max)};
      }
    }
    for (const auto& [buffer, spans] : read) {
      const Box limit = whole(buffer);
      Box& need = needs.try_emplace(buffer, spans.size(), 1.0).first->second;
      for (size_t d = 0; d < spans.size(); ++d) {
        const double length = static_cast<double>(spans[d].max) - static_cast<double>(spans[d].min) + 1;
        need[d] = std::max(need[d], std::min(length, limit[d]));
      }
    }
  }

  // Whether the storage of a task's part would have a size that is known when compiling, or be the whole.
  static bool has_known_size(const Block& block, const Box& box, double piece) {
    const Box all = whole(block.output);
    for (size_t i = 0; i < box.size(); ++i) {
      if (!block.spatial[i].extent.as_integer() && box[i] != 1 && box[i] != piece && box[i] != all[i])
        return false;
    }
    return true;
  }

  // Fills in the members.
  double estimate(PipelinePlan& plan) const {
    const Buffer& result = stages_.front().block.output;
    const Box all = whole(result);
    Box task = all;
    std::fill_n(task.begin(), plan.axis, 1);
    task[plan.axis] = std::min(static_cast<double>(plan.piece), all[plan.axis]);
    if (plan.channels) task.back() = static_cast<double>(*plan.channels);
    double tasks = 1;
    for (size_t i = 0; i < all.size(); ++i) tasks *= std::ceil(all[i] / task[i]);

    std::unordered_map<Buffer, Box> needs{{result, task}};
    std::vector<std::string> members;
    std::vector<Buffer> kept;
    double compute = 0;
    double outside = 0;
    for (const Stage& stage : stages_) {
      const Buffer& buffer = stage.block.output;
      bool joins = buffer == result ||
                   (stage.can_join && std::ranges::all_of(stage.readers, [&](const std::string& reader) {
                      return has(members, reader);
                    }));
      const Box box = joins ? needs.at(buffer) : Box();
      if (joins && buffer != result && !has(never_stored_, buffer)) {
        // Computing the overlap of neighbouring tasks twice must cost less than storing the whole.
        const double repeated = std::max(tasks * volume(box) / volume(whole(buffer)) - 1, 0.0);
        const double saved = 2 * cycles_to_move(buffer, whole(buffer)) + kCyclesPerBarrier;
        joins =
            repeated * cycles_with_fused(stage) < saved && has_known_size(stage.block, box, task[plan.axis]);
      }
      if (!joins) {
        outside += cycles_alone(stage);
        continue;
      }
      members.push_back(buffer.name());
      const auto first = std::ranges::find_if(box, [](double size) { return size > 1; });
      plan.members.push_back({buffer.name(), static_cast<int>(first - box.begin())});
      if (buffer != result) kept.push_back(buffer);
      compute += compute_cycles(stage, box);
      add_needs(stage, box, needs);
    }
    if (std::ranges::all_of(kept, [&](const Buffer& buffer) { return has(never_stored_, buffer); }))
      return INFINITY;

    // The last task along the axis may be short, and the cores finish up to a task apart.
    const double full_tasks = volume(all) / volume(task);
    const double rounds = std::max(std::ceil(tasks / hardware_.cores) * (full_tasks / tasks + 1) / 2, 1.0) +
                          (hardware_.cores > 1 ? 0.1 : 0);
    return rounds * (compute + traffic(needs, kept) + kCyclesPerTask) + kCyclesPerBarrier + outside;
  }

  double cycles_with_fused(const Stage& stage) const {
    double cycles = stage.whole_cycles;
    for (const Stage& other : stages_) {
      if (has(never_stored_, other.block.output) && other.readers == std::vector{stage.block.output.name()})
        cycles += cycles_with_fused(other);
    }
    return cycles;
  }

  // The cycles that a task spends on what is not in L2.
  double traffic(const std::unordered_map<Buffer, Box>& needs, const std::vector<Buffer>& kept) const {
    double own_bytes = 0;
    double all_bytes = 0;
    double shared = 0;  // for what is the same in every task
    double streamed = 0;
    for (const auto& [buffer, box] : needs) {
      if (has(never_stored_, buffer)) continue;
      all_bytes += bytes(buffer, box);
      if (has(kept, buffer)) {
        own_bytes += bytes(buffer, box);
      } else {
        (box == whole(buffer) ? shared : streamed) += cycles_to_move(buffer, box);
      }
    }
    const double room = kUsableL2 * static_cast<double>(hardware_.l2_bytes);
    auto lost = [&](double footprint) { return std::clamp(footprint / room - 1, 0.0, 1.0); };
    const double spilled = 2 * own_bytes * lost(own_bytes) /
                           (own_bytes > kLargestInL3 ? kMemoryBytesPerCycle : kL3BytesPerCycle);
    return streamed + shared * lost(all_bytes) + spilled;
  }

  Hardware hardware_;
  Hardware one_core_;
  expr::Substitution dims_;
  std::vector<Stage> stages_;  // consumers first
  std::vector<Buffer> never_stored_;
  std::vector<Buffer> packed_;
};

}  // namespace

std::optional<PipelinePlan> plan_pipeline(const Site& top, const Block& last) {
  if (last.spatial.size() < 2 || typical_count(last.spatial) < kFewestElements) return std::nullopt;
  return Planner(top, last).best();
}

}  // namespace tilery::cpu
